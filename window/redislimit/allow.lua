-- Decides one request and records it if it is allowed.
--
-- KEYS[1] is a sorted set in which every score is 0, so that members sort as
-- text. A member is an accepted request: its time, then its ID. A time is 13
-- digits of seconds and 9 of nanoseconds. Scores and Lua's numbers are doubles,
-- which cannot hold a time in nanoseconds but hold each of the two parts exactly.
--
-- Returns {1, the places used, 0, 0} if the request is allowed, and otherwise
-- {0, 0, seconds, nanoseconds} of the first time at which it would be.
local key, at, request = KEYS[1], ARGV[1], ARGV[2]
local max, windowSeconds, windowNanos = tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5])
local ttl = ARGV[6]

local function split(member)
  return tonumber(string.sub(member, 1, 13)), tonumber(string.sub(member, 14, 22))
end

-- The time that a member starts with, moved by a number of windows.
local function shift(member, windows)
  local seconds, nanos = split(member)
  seconds, nanos = seconds + windows * windowSeconds, nanos + windows * windowNanos
  local carry = math.floor(nanos / 1e9)
  return string.format('%013.0f%09.0f', seconds + carry, nanos - carry * 1e9)
end

-- A bound just past every member of this time. The ID follows a colon, which sorts before ';'.
local function past(time)
  return '(' .. time .. ';'
end

redis.call('ZREMRANGEBYLEX', key, '-', past(shift(at, -1)))

-- The fullest window that holds `at` ends either there or at a later request.
local earlier = redis.call('ZLEXCOUNT', key, '-', past(at))
local fullest = earlier
for i, later in ipairs(redis.call('ZRANGEBYLEX', key, past(at), '(' .. shift(at, 1))) do
  fullest = math.max(fullest, earlier + i - redis.call('ZLEXCOUNT', key, '-', past(shift(later, -1))))
end

local member = at .. ':' .. request
if redis.call('ZSCORE', key, member) then -- a retry of a call whose reply was lost
  return {1, fullest, 0, 0}
end
if fullest < max then
  redis.call('ZADD', key, 0, member)
  redis.call('PEXPIRE', key, ttl)
  return {1, fullest + 1, 0, 0}
end
if max == 0 then
  return {0, 0, 0, 0}
end

-- Each run of max requests within one window blocks the times from a window
-- before its last to a window after its first. Step over those that touch.
local free = at
for i = math.max(earlier - max, 0), redis.call('ZCARD', key) - max do
  local first = redis.call('ZRANGE', key, i, i)[1]
  local last = redis.call('ZRANGE', key, i + max - 1, i + max - 1)[1]
  if shift(last, -1) >= free then
    break
  end
  if shift(last, 0) < shift(first, 1) then
    free = shift(first, 1)
  end
end
return {0, 0, split(free)}
