-- The store's atomic steps. One call carries the steps of many requests, and runs them in order.
--
-- ARGV[1]   a key of this call's own. A call that is sent again changes nothing: it reads afresh, and its other steps
--           get their first answers.
-- ARGV[2]   JSON: a list of [step, input]. Numbers are text, because Lua prints large ones inexactly.
-- ARGV[3…]  large values of fields. The JSON holds the number of each, counted from 1.
-- Answers   a list. First JSON: [the time, then one answer for each step]. Then the large records that were read, which
--           would be slow to escape: the JSON holds the index of each.
--
-- A meter is a hash: each bucket's expiry time maps to its amount, beside `used` (their sum), `next` (the earliest)
-- and `reset` (when it was last emptied).

local earlier = redis.call('GET', ARGV[1])
earlier = earlier and cjson.decode(earlier)

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local call = redis.call
local none = {}
local changed = false

local function text(number) return string.format('%d', number) end

-- What a meter holds once its expired buckets are dropped, and when the next one expires.
local function meter(key)
  local head = call('HMGET', key, 'used', 'next')
  local used, next = tonumber(head[1]) or 0, tonumber(head[2]) or math.huge
  if next > now then return used, next end
  local fields = call('HGETALL', key)
  used, next = 0, math.huge
  for i = 1, #fields, 2 do
    local expiry = tonumber(fields[i])
    if expiry and expiry <= now then
      call('HDEL', key, fields[i])
    elseif expiry then
      used, next = used + fields[i + 1], math.min(next, expiry)
    end
  end
  if next == math.huge then call('DEL', key) else call('HSET', key, 'used', text(used), 'next', text(next)) end
  return used, next
end

local steps = {}

-- Once one call has read this many bytes, its other reads are told to come again, so that no answer is huge.
local readable = 4000000
local large = 2000
local reply = { '' }

function steps.read(reads)
  if readable < 0 then return 'again' end
  local answers = {}
  for i, read in ipairs(reads) do
    if read[2] then
      answers[i] = call('HGET', read[1], read[2])
      readable = readable - #(answers[i] or '')
    else
      local record, size = call('HGETALL', read[1]), 0
      for _, part in ipairs(record) do size = size + #part end
      readable = readable - size
      if size > large then answers[i], reply[#reply + 1] = #reply, record else answers[i] = record end
    end
  end
  return answers
end

function steps.used(keys)
  local answers = {}
  for i, key in ipairs(keys) do answers[i] = text((meter(key))) end
  return answers
end

-- The value last taken stays at the bottom of its stack, marked with "~", or with "~~" once another was taken before it.
function steps.take(input)
  if input.unless and call('HEXISTS', input.unless[1], input.unless[2]) == 1 then return 'barred' end
  if call('EXISTS', unpack(input.stacks)) == 0 then return 'none' end
  for i, key in ipairs(input.stacks) do
    local values = call('LRANGE', key, '0', input.view)
    if values[1] then
      if values[1]:sub(1, 1) ~= '~' then
        changed = true
        local mark = '~'
        if call('LINDEX', key, '-1'):sub(1, 1) == '~' and call('RPOP', key) ~= '~' .. values[1] then mark = '~~' end
        call('RPUSH', key, mark .. values[1])
        call('LPOP', key)
      end
      return { i - 1, values }
    end
  end
end

local function valueOf(field) return type(field[3]) == 'number' and ARGV[field[3] + 2] or field[3] end

function steps.commit(t)
  if now > tonumber(t.notAfter) then return 'late' end
  for _, field in ipairs(t.expect or none) do
    if (call('HGET', field[1], field[2]) or cjson.null) ~= valueOf(field) then return 'conflict' end
  end

  local charges, meters = t.charges or none, {}
  for i, charge in ipairs(charges) do
    local key, bucket, amount, limit = charge[1], charge[2], tonumber(charge[3]), tonumber(charge[4])
    local state = meters[key] or { meter(key) }
    meters[key] = state
    if amount < 0 then
      local held = call('HMGET', key, bucket, 'reset')
      local forgotten = held[2] and (tonumber(charge[5]) or math.huge) <= tonumber(held[2])
      amount = forgotten and 0 or math.max(amount, -((tonumber(held[1]) or 0) + (state[bucket] or 0)))
      charge[3] = text(amount)
    elseif limit and state[1] + amount > limit then
      return { i - 1, text(state[1]), state[2] < math.huge and text(state[2]) or text(now) }
    end
    state[1], state[bucket] = state[1] + amount, (state[bucket] or 0) + amount
    if amount == 0 then charge[3] = false else state[2], state.changed = math.min(state[2], tonumber(bucket)), true end
  end
  if t.dryRun then return 'ok' end

  changed = true
  for _, charge in ipairs(charges) do
    if charge[3] then call('HINCRBY', charge[1], charge[2], charge[3]) end
  end
  for key, state in pairs(meters) do
    if state.changed then call('HSET', key, 'used', text(state[1]), 'next', text(state[2])) end
  end
  for _, key in ipairs(t.resets or none) do
    local life = call('PTTL', key)
    if call('DEL', key) == 1 then call('HSET', key, 'reset', text(now)) end
    if life >= 0 then call('PEXPIRE', key, text(life)) end
  end
  for _, key in ipairs(t.deletes or none) do call('DEL', key) end
  for _, field in ipairs(t.writes or none) do
    if field[3] == cjson.null then call('HDEL', field[1], field[2]) else call('HSET', field[1], field[2], valueOf(field)) end
  end
  for _, push in ipairs(t.pushes or none) do
    if call('LPUSH', push[1], push[2]) > t.stackSize then call('RPOP', push[1]) end
  end
  for _, keep in ipairs(t.keep or none) do call('PEXPIRE', keep[1], keep[2]) end
  for _, append in ipairs(t.appends or none) do call('XADD', append[1], 'MAXLEN', '~', append[2], '*', 'e', append[3]) end
  return 'ok'
end

local function run(step)
  local ok, answer = pcall(steps[step[1]], step[2])
  if ok then return answer end
  return { error = type(answer) == 'table' and answer.err or answer }
end

-- What was read is not kept, since a session may be megabytes long.
local answers, kept = { text(now) }, {}
for i, step in ipairs(cjson.decode(ARGV[2])) do
  local once = step[1] == 'commit' or step[1] == 'take'
  if once and earlier then answers[i + 1] = earlier[i] else answers[i + 1] = run(step) end
  kept[i] = once and answers[i + 1]
end
if changed then call('SET', ARGV[1], cjson.encode(kept), 'PX', '15000') end
reply[1] = cjson.encode(answers)
return reply
