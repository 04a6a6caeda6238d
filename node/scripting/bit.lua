-- The `bit` library: operations on 32 bits, with signed results.

local errors, bitwise = ...
local floor = math.floor
local ROUNDER = 2 ^ 52 + 2 ^ 51 -- adding it rounds to a whole number, ties to even

local function signed(value)
  value = value % 2 ^ 32
  return value >= 2 ^ 31 and value - 2 ^ 32 or value
end

local function unsigned(position, ...)
  local value = (errors.number(position, ...) + ROUNDER) % 2 ^ 32
  return value == value and floor(value) or 0
end

local bit = {}

function bit.tobit(...)
  return signed(unsigned(1, ...))
end

function bit.bnot(...)
  return signed(-1 - unsigned(1, ...))
end

for name, combine in pairs(bitwise) do
  bit[name] = function(...)
    local result = unsigned(1, ...)
    for position = 2, select("#", ...) do
      result = combine(result, unsigned(position, ...))
    end
    return signed(result)
  end
end

local function rotate_left(value, places)
  return value * 2 ^ places % 2 ^ 32 + floor(value / 2 ^ (32 - places))
end

for name, shift in pairs({
  lshift = function(value, places) return value * 2 ^ places end,
  rshift = function(value, places) return floor(value / 2 ^ places) end,
  arshift = function(value, places) return floor(signed(value) / 2 ^ places) end,
  rol = rotate_left,
  ror = function(value, places) return rotate_left(value, 32 - places) end,
}) do
  bit[name] = function(...)
    return signed(shift(unsigned(1, ...), unsigned(2, ...) % 32))
  end
end

function bit.bswap(...)
  local value, swapped = unsigned(1, ...), 0
  for _ = 1, 4 do
    value, swapped = floor(value / 256), swapped * 256 + value % 256
  end
  return signed(swapped)
end

function bit.tohex(...)
  local value = unsigned(1, ...)
  local digits = select("#", ...) < 2 and 8 or signed(unsigned(2, ...))
  return (digits < 0 and "%08X" or "%08x"):format(value):sub(9 - math.min(math.abs(digits), 8))
end

return bit
