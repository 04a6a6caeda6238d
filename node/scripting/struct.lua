-- The `struct` library, with the sizes and byte order of a 64-bit little-endian machine.

local errors, host = ...
local MAX_INTEGER_BYTES, MAX_ALIGNMENT = 32, 8
local SIZES = { b = 1, B = 1, h = 2, H = 2, l = 8, L = 8, T = 8, f = 4, d = 8, x = 1, s = 0 }
local DEFAULT_SIZES = { i = 4, I = 4, c = 1, ["!"] = MAX_ALIGNMENT }

-- Iterates over a format. Given the offset so far, `field` returns the next option, its size,
-- the padding before it, and a function that turns big-endian bytes into its order and back.
local function fields(layout)
  local at, alignment, ordered = 1, 1, string.reverse
  layout = layout:match("^%Z*")
  return function(offset)
    while at <= #layout do
      local option = layout:sub(at, at)
      local digits = DEFAULT_SIZES[option] and layout:match("^%d+", at + 1) or ""
      local size = tonumber(digits) or DEFAULT_SIZES[option] or SIZES[option]
      at = at + 1 + #digits
      if size and size >= 2 ^ 31 then
        errors.fail("integral size overflow")
      elseif option == "!" then
        if math.frexp(size) ~= 0.5 then
          errors.fail("alignment " .. size .. " is not a power of 2")
        end
        alignment = size
      elseif option == "<" or option == ">" then
        ordered = option == "<" and string.reverse or tostring
      elseif option == "c" or size == 0 then
        return option, size, 0, ordered
      elseif size then
        if size > MAX_INTEGER_BYTES then
          errors.fail("integral size " .. size .. " is larger than limit of " .. MAX_INTEGER_BYTES)
        end
        return option, size, -offset % math.min(size, alignment), ordered
      elseif option ~= " " then
        errors.bad_argument(1, "invalid format option '" .. option .. "'")
      end
    end
  end
end

local struct = {}

function struct.pack(...)
  local field, out, offset, position = fields(errors.string(1, ...)), {}, 0, 1
  local arguments = { ... }
  while true do
    local option, size, padding, ordered = field(offset)
    if not option then
      return table.concat(out)
    end
    local bytes = "\0"
    if option ~= "x" then
      position = position + 1
      local value = arguments[position]
      if option == "c" or option == "s" then
        bytes = type(value) == "string" and value
          or errors.string(position, unpack(arguments, 1, position))
        if #bytes < size then
          errors.bad_argument(position + 1, "string too short")
        end
        bytes = option == "s" and bytes .. "\0" or size > 0 and bytes:sub(1, size) or bytes
      else
        value = tonumber(value) or errors.number(position, unpack(arguments, 1, position))
        bytes = ordered((option:find("[fd]") and host.pack_float or host.pack_integer)(value, size))
      end
    end
    out[#out + 1] = ("\0"):rep(padding) .. bytes
    offset = offset + padding + #bytes
  end
end

function struct.unpack(...)
  local field, data, values = fields(errors.string(1, ...)), errors.string(2, ...), {}
  local offset = errors.optional_integer(1, 3, ...) - 1
  if offset < 0 then
    errors.bad_argument(3, "offset must be 1 or greater")
  end
  while true do
    local option, size, padding, ordered = field(offset)
    if not option then
      values[#values + 1] = offset + 1
      return unpack(values)
    end
    offset = offset + padding
    if option == "c" and size == 0 then
      size = tonumber((table.remove(values))) or errors.fail("format 'c0' needs a previous size")
    end
    if not (size >= 0 and offset + size <= #data) then
      errors.bad_argument(2, "data string too short")
    end
    local bytes = data:sub(offset + 1, offset + size)
    if option == "s" then
      local text = data:match("^(%Z*)%z", offset + 1) or errors.fail("unfinished string in data")
      values[#values + 1], size = text, #text + 1
    elseif option == "c" then
      values[#values + 1] = bytes
    elseif option == "f" or option == "d" then
      values[#values + 1] = host.unpack_float(ordered(bytes))
    elseif option ~= "x" then
      values[#values + 1] = host.unpack_integer(ordered(bytes), option:lower() == option)
    end
    offset = offset + size
  end
end

function struct.size(...)
  local field, offset = fields(errors.string(1, ...)), 0
  while true do
    local option, size, padding = field(offset)
    if not option then
      return offset
    elseif option == "s" or (option == "c" and size == 0) then
      errors.bad_argument(1, "option '" .. (option == "s" and "s" or "c0") .. "' has no fixed size")
    end
    offset = offset + padding + size
  end
end

return struct
