-- The `cmsgpack` library. As in Redis, it knows MessagePack without the binary and extension types.

local errors, host = ...
local byte, char, floor, next, type = string.byte, string.char, math.floor, next, type
local MAX_DEPTH = 16 -- deeper tables are packed as nil

-- Packing

local function integer_bytes(value)
  if value >= -32 and value < 128 then
    return char(value % 256)
  end
  for step = 0, 3 do
    local size = 2 ^ step
    if value >= -(256 ^ size) / 2 and value < 256 ^ size then
      return char((value < 0 and 0xd0 or 0xcc) + step) .. host.pack_integer(value, size)
    end
  end
end

local function number_bytes(value)
  if floor(value) == value and value >= -2 ^ 63 and value < 2 ^ 63 then
    return integer_bytes(value)
  end
  local single = host.pack_float(value, 4)
  if host.unpack_float(single) == value then
    return "\202" .. single
  end
  return "\203" .. host.pack_float(value, 8)
end

local function header(length, short_code, short_limit, long_code)
  if length < short_limit then
    return char(short_code + length)
  elseif length < 2 ^ 16 then
    return char(long_code) .. host.pack_integer(length, 2)
  end
  return char(long_code + 1) .. host.pack_integer(length, 4)
end

local function measure(subject)
  local count, highest = 0, 0
  for key in next, subject do
    local is_index = type(key) == "number" and key >= 1 and floor(key) == key
    count, highest = count + 1, math.max(highest, is_index and key or math.huge)
  end
  return count, highest == count
end

local function write(out, value, depth)
  local kind = type(value)
  if kind == "string" then
    local length = #value
    out[#out + 1] = length >= 32 and length < 256 and char(0xd9, length)
      or header(length, 0xa0, 32, 0xda)
    out[#out + 1] = value
  elseif kind == "number" then
    out[#out + 1] = number_bytes(value)
  elseif kind == "boolean" then
    out[#out + 1] = value and "\195" or "\194"
  elseif kind ~= "table" or depth == MAX_DEPTH then
    out[#out + 1] = "\192"
  else
    local count, is_array = measure(value)
    if is_array then
      out[#out + 1] = header(count, 0x90, 16, 0xdc)
      for index = 1, count do
        write(out, value[index], depth + 1)
      end
    else
      out[#out + 1] = header(count, 0x80, 16, 0xde)
      for key, member in next, value do
        write(out, key, depth + 1)
        write(out, member, depth + 1)
      end
    end
  end
end

-- Unpacking. Each reader returns a value, and the place after it.

local function take(data, at, length)
  if at + length - 1 > #data then
    errors.fail("Missing bytes in input.")
  end
  return data:sub(at, at + length - 1), at + length
end

local read

local function read_array(data, at, length)
  local array = {}
  for index = 1, length do
    array[index], at = read(data, at)
  end
  return array, at
end

local function read_map(data, at, length)
  local map, key, value = {}, nil, nil
  for _ = 1, length do
    key, at = read(data, at)
    value, at = read(data, at)
    rawset(map, key, value)
  end
  return map, at
end

-- code: what follows, and how many bytes give its length
local WITH_LENGTH = {
  [0xd9] = { take, 1 }, [0xda] = { take, 2 }, [0xdb] = { take, 4 },
  [0xdc] = { read_array, 2 }, [0xdd] = { read_array, 4 },
  [0xde] = { read_map, 2 }, [0xdf] = { read_map, 4 },
}

function read(data, at)
  local code, bytes = byte((take(data, at, 1))), nil
  at = at + 1
  if code < 0x80 or code >= 0xe0 then
    return code < 0x80 and code or code - 256, at
  elseif code < 0x90 then
    return read_map(data, at, code - 0x80)
  elseif code < 0xa0 then
    return read_array(data, at, code - 0x90)
  elseif code < 0xc0 then
    return take(data, at, code - 0xa0)
  elseif code == 0xc0 then
    return nil, at
  elseif code == 0xc2 or code == 0xc3 then
    return code == 0xc3, at
  elseif code == 0xca or code == 0xcb then
    bytes, at = take(data, at, code == 0xca and 4 or 8)
    return host.unpack_float(bytes), at
  elseif code >= 0xcc and code <= 0xd3 then
    bytes, at = take(data, at, 2 ^ (code % 4))
    return host.unpack_integer(bytes, code >= 0xcf), at -- Redis reads uint64 as signed too
  end
  local form = WITH_LENGTH[code] or errors.fail("Bad data format in input.")
  bytes, at = take(data, at, form[2])
  return form[1](data, at, host.unpack_integer(bytes, false))
end

-- With a limit or an offset, the values follow the next offset, which is -1 at the end.
local function read_values(data, limit, offset)
  if offset < 0 or limit < 0 then
    local complaint = "Invalid request to unpack with offset of %d and limit of %d."
    errors.fail(complaint:format(offset, #data))
  elseif offset > #data then
    errors.fail(("Start offset %d greater than input length %d."):format(offset, #data))
  end
  local everything = limit == 0 and offset == 0
  local values, count, at = {}, 0, offset + 1
  while at <= #data and (everything or count < limit) do
    count = count + 1
    values[count], at = read(data, at)
  end
  values[0] = at > #data and -1 or at - 1
  return unpack(values, everything and 1 or 0, count)
end

local cmsgpack = { _NAME = "cmsgpack", _VERSION = "lua-cmsgpack 0.4.0" }

function cmsgpack.pack(...)
  local values, out = { ... }, {}
  if select("#", ...) == 0 then
    errors.bad_argument(0, "MessagePack pack needs input.")
  end
  for position = 1, select("#", ...) do
    write(out, values[position], 0)
  end
  return table.concat(out)
end

function cmsgpack.unpack(...)
  return read_values(errors.string(1, ...), 0, 0)
end

function cmsgpack.unpack_one(...)
  return read_values(errors.string(1, ...), 1, errors.optional_integer(0, 2, ...))
end

function cmsgpack.unpack_limit(...)
  local data, limit = errors.string(1, ...), errors.integer(2, ...)
  return read_values(data, limit, errors.optional_integer(0, 3, ...))
end

return cmsgpack
