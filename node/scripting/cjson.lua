-- The `cjson` library, with the output, leniencies and error texts of Lua CJSON 2.1.0.

local errors = ...
local byte, char, find = string.byte, string.char, string.find
local format, match = string.format, string.match
local concat, floor, huge, next, type = table.concat, math.floor, math.huge, next, type

local null = newproxy(true)
getmetatable(null).__tostring = function() return "userdata: (nil)" end
getmetatable(null).__metatable = false

local UNESCAPED = { b = "\b", f = "\f", n = "\n", r = "\r", t = "\t" }
UNESCAPED['"'], UNESCAPED["\\"], UNESCAPED["/"] = '"', "\\", "/"
local ESCAPED = { ["\127"] = "\\u007f" }
for code = 0, 31 do
  ESCAPED[char(code)] = format("\\u%04x", code)
end
for letter, character in pairs(UNESCAPED) do
  ESCAPED[character] = "\\" .. letter
end

-- Encoding

local function refuse(value, reason)
  errors.fail("Cannot serialise " .. type(value) .. ": " .. reason)
end

local function quoted(text)
  return '"' .. text:gsub('[%z\1-\31"\\/\127]', ESCAPED) .. '"'
end

local function number_text(value, settings)
  if value ~= value or value == huge or value == -huge then
    if settings.encode_invalid == "null" then
      return "null"
    elseif not settings.encode_invalid then
      refuse(value, "must not be NaN or Inf")
    elseif value ~= value then
      return "nan"
    end
  end
  return format("%." .. settings.precision .. "g", value)
end

-- Zero for a table that is written as an object.
local function array_length(subject, settings)
  local highest, count = 0, 0
  for key in next, subject do
    if type(key) ~= "number" or key < 1 or floor(key) ~= key then
      return 0
    end
    highest, count = key > highest and key or highest, count + 1
  end
  local ratio = settings.sparse_ratio
  if ratio > 0 and highest > count * ratio and highest > settings.sparse_safe then
    return settings.convert_sparse and 0 or refuse(subject, "excessively sparse array")
  end
  return highest
end

local function write(out, value, settings, depth)
  local kind = type(value)
  if kind == "string" then
    out[#out + 1] = quoted(value)
  elseif kind == "number" then
    out[#out + 1] = number_text(value, settings)
  elseif kind == "boolean" then
    out[#out + 1] = tostring(value)
  elseif value == nil or value == null then
    out[#out + 1] = "null"
  elseif kind ~= "table" then
    refuse(value, "type not supported")
  elseif depth > settings.encode_depth then
    errors.fail("Cannot serialise, excessive nesting (" .. depth .. ")")
  else
    local length = array_length(value, settings)
    if length > 0 then
      for index = 1, length do
        out[#out + 1] = index == 1 and "[" or ","
        write(out, rawget(value, index), settings, depth + 1)
      end
      out[#out + 1] = "]"
      return
    end
    local before = "{"
    for key, member in next, value do
      if type(key) == "number" then
        key = number_text(key, settings)
      elseif type(key) ~= "string" then
        refuse(key, "table key must be a number or string")
      end
      out[#out + 1], before = before .. quoted(key) .. ":", ","
      write(out, member, settings, depth + 1)
    end
    out[#out + 1] = before == "{" and "{}" or "}"
  end
end

-- Decoding. A scanner returns a token's name (or a complaint), where it ends, and its value.

local PUNCTUATION = {
  [123] = "T_OBJ_BEGIN", [125] = "T_OBJ_END", [91] = "T_ARR_BEGIN", [93] = "T_ARR_END",
  [58] = "T_COLON", [44] = "T_COMMA", [0] = "T_END",
}
local WORDS = {
  [116] = { "true", "T_BOOLEAN", true },
  [102] = { "false", "T_BOOLEAN", false },
  [110] = { "null", "T_NULL", null },
}
local SCALARS = { T_STRING = true, T_NUMBER = true, T_BOOLEAN = true, T_NULL = true }

local function utf8(code)
  if code < 0x80 then
    return char(code)
  end
  local tail, room = "", 0x40
  repeat
    tail, code, room = char(0x80 + code % 0x40) .. tail, floor(code / 0x40), room / 2
  until code < room
  return char(0x100 - 2 * room + code) .. tail
end

local function scan_unicode_escape(text, at)
  local code = tonumber(match(text, "^\\u(%x%x%x%x)", at) or "", 16)
  if code and (code < 0xD800 or code > 0xDFFF) then
    return utf8(code), at + 6
  end
  local low = tonumber(match(text, "^\\u([dD][c-fC-F]%x%x)", at + 6) or "", 16)
  if code and code < 0xDC00 and low then
    return utf8(0x10000 + (code - 0xD800) * 0x400 + low - 0xDC00), at + 12
  end
end

local function scan_string(text, at)
  local pieces
  while true do
    local piece, stop = match(text, '^([^"\\%z]*)()', at)
    local ending = byte(text, stop)
    if ending == 34 then
      return "T_STRING", stop + 1, pieces and concat(pieces) .. piece or piece
    elseif ending ~= 92 then
      return "unexpected end of string", stop
    end
    local letter = text:sub(stop + 1, stop + 1)
    local character, after = UNESCAPED[letter], stop + 2
    if letter == "u" then
      character, after = scan_unicode_escape(text, stop)
    end
    if not character then
      return letter == "u" and "invalid unicode escape code" or "invalid escape code", stop
    end
    pieces, at = pieces or {}, after
    pieces[#pieces + 1] = piece .. character
  end
end

-- As much as C's `strtod` would read.
local function number_at(text, at)
  local digits, exponent = match(text, "^[+-]?0[xX]%x+%.?%x*", at), "^[pP][+-]?%d+"
  if not digits then
    digits = match(text, "^[+-]?%d+%.?%d*", at) or match(text, "^[+-]%.%d+", at)
    exponent = "^[eE][+-]?%d+"
  end
  if digits then
    return digits .. (match(text, exponent, at + #digits) or "")
  end
  local word = text:sub(at, at + 8):lower()
  return match(word, "^[+-]?infinity") or match(word, "^[+-]?inf") or match(word, "^[+-]?nan")
end

local function scan_number(text, at, settings)
  local spelling = number_at(text, at)
  local is_json = spelling and find(spelling, "^%-?[%d.]") and not find(spelling, "^%-?0[%dxX]")
  if spelling and (is_json or settings.decode_invalid) then
    return "T_NUMBER", at + #spelling, tonumber(spelling)
  end
  local started = find(text, settings.decode_invalid and "^[%d+-]" or "^[%d-]", at)
  return started and "invalid number" or "invalid token", at
end

local function scan(text, at, settings)
  local first = byte(text, at) or 0
  local word = WORDS[first]
  if PUNCTUATION[first] then
    return PUNCTUATION[first], at + 1
  elseif first == 34 then
    return scan_string(text, at + 1)
  elseif word and text:sub(at, at + #word[1] - 1) == word[1] then
    return word[2], at + #word[1], word[3]
  end
  return scan_number(text, at, settings)
end

local function decode(text, settings)
  local token, start, after, value = nil, nil, 1, nil

  local function advance()
    start = match(text, "^[ \t\r\n]*()", after)
    token, after, value = scan(text, start, settings)
  end

  local function expect(wanted, is_there)
    if not is_there then
      local at = find(token, "^T_") and start or after
      errors.fail(format("Expected %s but found %s at character %d", wanted, token, at))
    end
  end

  local function read(depth)
    if SCALARS[token] then
      return value
    end
    local is_object = token == "T_OBJ_BEGIN"
    expect("value", is_object or token == "T_ARR_BEGIN")
    if depth > settings.decode_depth then
      local complaint = "Found too many nested data structures (%d) at character %d"
      errors.fail(format(complaint, depth, start))
    end
    local result, closing = {}, is_object and "T_OBJ_END" or "T_ARR_END"
    advance()
    if token == closing then
      return result
    end
    for index = 1, huge do
      local key = index
      if is_object then
        expect("object key string", token == "T_STRING")
        key = value
        advance()
        expect("colon", token == "T_COLON")
        advance()
      end
      result[key] = read(depth + 1)
      advance()
      if token == closing then
        return result
      end
      expect(is_object and "comma or object end" or "comma or array end", token == "T_COMMA")
      advance()
    end
  end

  if #text >= 2 and (byte(text, 1) == 0 or byte(text, 2) == 0) then
    errors.fail("JSON parser does not support UTF-16 or UTF-32")
  end
  advance()
  local result = read(1)
  advance()
  expect("the end", token == "T_END")
  return result
end

-- Settings. Each function changes those that it is given, and returns them all.

local function integer(low, high)
  return function(position, ...)
    local value = errors.integer(position, ...)
    if not (value >= low and value <= high) then
      errors.bad_argument(1, format("expected integer between %d and %d", low, high))
    end
    return value
  end
end

local function switch(third_choice)
  return function(position, ...)
    local value = select(position, ...)
    if type(value) == "boolean" or value == third_choice then
      return value
    end
    value = errors.string(position, ...)
    if value ~= "on" and value ~= "off" then
      errors.bad_argument(position, "invalid option '" .. value .. "'")
    end
    return value == "on"
  end
end

local INT_MAX = 2 ^ 31 - 1
local SETTERS = {
  encode_sparse_array = {
    { "convert_sparse", false, switch() },
    { "sparse_ratio", 2, integer(0, INT_MAX) },
    { "sparse_safe", 10, integer(0, INT_MAX) },
  },
  encode_max_depth = { { "encode_depth", 1000, integer(1, INT_MAX) } },
  decode_max_depth = { { "decode_depth", 1000, integer(1, INT_MAX) } },
  encode_number_precision = { { "precision", 14, integer(1, 14) } },
  encode_keep_buffer = { { "keep_buffer", true, switch() } },
  encode_invalid_numbers = { { "encode_invalid", false, switch("null") } },
  decode_invalid_numbers = { { "decode_invalid", true, switch() } },
}

local function one_argument(...)
  if select("#", ...) ~= 1 then
    errors.bad_argument(1, "expected 1 argument")
  end
  return ...
end

local function new()
  local cjson, settings = { _NAME = "cjson", _VERSION = "2.1.0", new = new, null = null }, {}

  for name, parameters in pairs(SETTERS) do
    for _, parameter in ipairs(parameters) do
      settings[parameter[1]] = parameter[2]
    end
    cjson[name] = function(...)
      if select("#", ...) > #parameters then
        errors.bad_argument(#parameters + 1, "found too many arguments")
      end
      local values = {}
      for position, parameter in ipairs(parameters) do
        if select(position, ...) ~= nil then
          settings[parameter[1]] = parameter[3](position, ...)
        end
        values[position] = settings[parameter[1]]
      end
      return unpack(values)
    end
  end

  function cjson.encode(...)
    local out = {}
    write(out, one_argument(...), settings, 1)
    return concat(out)
  end

  function cjson.decode(...)
    return (decode(errors.string(1, one_argument(...)), settings))
  end

  return cjson
end

return new()
