"""The Lua that changes a journal in Redis. KEYS[1] is its hash, where these fields lie beside the values:

    .owner    a random token of the last claim
    .epoch    when that was, in microseconds. It rises even across a deletion.
    .serial   the number of the owner's latest script. One with a lower number came late, and is ignored.
    .tail     the number of the owner's latest commit. A commit goes through only on the tail it expects.
    .count:S  the records in stream S; the values, if S is empty

Each script can run twice. It writes even then, because WAIT covers only its own connection's writes.
A full Redis refuses a script only at its first write, and never refuses a deletion. So a script that
opens with one, even of nothing, always runs.
"""

# ARGV: owner. Returns the epoch.
CLAIM = """
redis.call('HDEL', KEYS[1], '')
local owner, epoch = unpack(redis.call('HMGET', KEYS[1], '.owner', '.epoch'))
if owner ~= ARGV[1] then
  local time = redis.call('TIME')
  epoch = string.format('%.0f', math.max(time[1] * 1e6 + time[2], (tonumber(epoch) or 0) + 1))
  redis.call('HSET', KEYS[1], '.epoch', epoch, '.serial', 0, '.tail', 0)
end
redis.call('HSET', KEYS[1], '.owner', ARGV[1])
return epoch
"""

# ARGV: owner, epoch, serial, expected tail. An earlier owner means that a failover lost our claim.
_FENCE = """
local stored = redis.call('HMGET', KEYS[1], '.owner', '.epoch', '.serial', '.tail')
local owner, epoch, serial, tail = unpack(stored)
local mine = owner == ARGV[1]
if owner and not mine and (tonumber(epoch) or 0) >= tonumber(ARGV[2]) then return 'fenced' end
if mine and (tonumber(serial) or 0) > tonumber(ARGV[3]) then return 'late' end
"""

# Then 'grows' or '', and for each operation: command, index of its key, stream, id or field, data.
COMMIT = f"""{_FENCE}
if not mine or (tail ~= ARGV[3] and tail ~= ARGV[4]) then return 'changed' end
if tail == ARGV[3] or ARGV[5] ~= 'grows' then redis.call('HDEL', KEYS[1], '') end
if tail ~= ARGV[3] then
  local counts = {{}}
  for at = 6, #ARGV, 5 do
    local command, key, stream, change = ARGV[at], KEYS[tonumber(ARGV[at + 1])], ARGV[at + 2], 1
    if command == 'XADD' then redis.call(command, key, ARGV[at + 3], 'd', ARGV[at + 4])
    elseif command == 'HSET' then change = redis.call(command, key, ARGV[at + 3], ARGV[at + 4])
    else change = -redis.call(command, key, ARGV[at + 3]) end
    counts[stream] = (counts[stream] or 0) + change
  end
  for stream, change in pairs(counts) do
    if change ~= 0 then redis.call('HINCRBY', KEYS[1], '.count:' .. stream, change) end
  end
end
redis.call('HSET', KEYS[1], '.serial', ARGV[3], '.tail', ARGV[3])
return 'done'
"""

# Bars every earlier script, and takes the journal as it stands.
SETTLE = f"""{_FENCE}
if not owner then return 'changed' end
local same = mine and tail == ARGV[4]
redis.call('HDEL', KEYS[1], '')
redis.call('HSET', KEYS[1], '.owner', ARGV[1], '.epoch', ARGV[2], '.serial', ARGV[3],
           '.tail', same and tail or ARGV[3])
return same and 'done' or 'changed'
"""

DELETE = f"""{_FENCE}
redis.call('UNLINK', unpack(KEYS))
return 'done'
"""
