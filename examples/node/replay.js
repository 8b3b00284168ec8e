// Writes an episode and samples it, knowing AutoEG only through proto/. See docs/other-languages.md.
//
//     npm install --prefix examples/node
//     node examples/node/replay.js [ADDRESS] [TABLE]
const { randomUUID } = require("node:crypto");
const { once } = require("node:events");
const path = require("node:path");
const { promisify } = require("node:util");
const grpc = require("@grpc/grpc-js");
const loader = require("@grpc/proto-loader");

const [address = "localhost:7400", name = "from-node"] = process.argv.slice(2);
const proto = loader.loadSync(path.join(__dirname, "../../proto/autoeg/v1/replay.proto"), { defaults: true });
const { ReplayService } = grpc.loadPackageDefinition(proto).autoeg.v1;
const replay = new ReplayService(address, grpc.credentials.createInsecure(), {
  "grpc.max_receive_message_length": -1,
  "grpc.enable_http_proxy": 0,
});
const metadata = new grpc.Metadata();
if (process.env.AUTOEG_TOKEN) metadata.set("authorization", `Bearer ${process.env.AUTOEG_TOKEN}`);

const soon = () => ({ deadline: Date.now() + 60_000 });
const call = (method, request) => promisify(replay[method]).call(replay, request, metadata, soon());

// Typed arrays use the processor's byte order, which is little-endian on x86 and ARM.
const ARRAYS = { bool: Uint8Array, int64: BigInt64Array, float32: Float32Array };
const encode = (name, dtype, values) => ({ name, dtype, data: Buffer.from(ARRAYS[dtype].from(values).buffer) });

function decode({ dtype, shape, data }) {
  // Copied, because a typed array must be aligned and the message's bytes need not be.
  const values = Array.from(new ARRAYS[dtype](new Uint8Array(data).buffer), Number);
  if (shape.length === 1) return values;
  const width = values.length / shape[0];
  return Array.from({ length: shape[0] }, (_, row) => values.slice(row * width, (row + 1) * width));
}

async function write(table) {
  // Five steps: the observation goes from [0, 0] to [5, -5], and the last step terminates.
  const steps = [0, 1, 2, 3, 4];
  const writer = randomUUID();
  const stream = replay.Write(metadata, soon());
  stream.write({
    table,
    writer,
    sequence: 1,
    waitSeconds: 30,
    chunks: [{ offset: 0, length: steps.length, terminated: true }],
    columns: [
      encode("first_observation", "float32", [0, 0]),
      encode("action", "int64", steps.map((step) => BigInt(step % 3))),
      encode("reward", "float32", steps.map((step) => step + 0.5)),
      encode("next_observation", "float32", steps.flatMap((step) => [step + 1, -step - 1])),
    ],
  });
  await once(stream, "data"); // The steps are in the journal.
  stream.end({ table, writer, sequence: 2, close: true });
  await once(stream, "end");
}

async function main() {
  const bound = (value) => Buffer.from(BigInt64Array.of(value).buffer);
  const { spec } = await call("OpenTable", {
    table: { name },
    schema: {
      observation: { kind: "box", dtype: "float32", shape: [2] },
      action: { kind: "discrete", dtype: "int64", low: bound(0n), high: bound(2n) },
    },
    settingsJson: JSON.stringify({ capacity: 10_000 }),
  });
  await write(spec.table);
  const { columns } = await call("Sample", {
    table: spec.table,
    options: { batchSize: 8, nStep: 2, gamma: 0.5, seed: 1 },
    waitSeconds: 30,
  });
  console.log(JSON.stringify(Object.fromEntries(columns.map((column) => [column.name, decode(column)]))));
}

main()
  .catch((error) => {
    console.error(error.details ?? error);
    process.exitCode = 1;
  })
  .finally(() => replay.close());
