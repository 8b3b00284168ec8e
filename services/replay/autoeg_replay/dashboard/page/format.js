const formatter = (options) => {
  const { format } = new Intl.NumberFormat("en", { signDisplay: "negative", ...options });
  return (value) => (value == null ? "–" : format(value).replace("-", "−"));
};
const digits = { maximumSignificantDigits: 3 };
const precise = { ...digits, maximumFractionDigits: 0, roundingPriority: "morePrecision" };

export const count = formatter({ maximumFractionDigits: 0 });
export const number = formatter(precise);
export const signed = formatter({ ...precise, signDisplay: "exceptZero" });
export const short = formatter({ notation: "compact", maximumSignificantDigits: 4 });
export const percent = formatter({ style: "percent", maximumFractionDigits: 1 });
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

function inLargestUnit(value, units) {
  const [size, name] = units.findLast(([size]) => size <= value) ?? units[0];
  return `${number(Number((value / size).toFixed(size > 1 ? 1 : 0)))} ${name}`;
}

export const bytes = (value) => inLargestUnit(value, [[1, "B"], [1e3, "kB"], [1e6, "MB"], [1e9, "GB"]]);
export const duration = (seconds) => inLargestUnit(seconds, [[1, "s"], [60, "min"], [3600, "h"], [86400, "d"]]);
export const ago = (seconds) => (seconds < 0.5 ? "now" : `${duration(seconds)} ago`);
