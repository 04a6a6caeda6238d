-- Errors and argument checks for the libraries that are C in Redis and Lua here.
-- An error reads as if a C function had raised it: it names the script's line, never ours.

local getinfo = debug.getinfo
local OURS = getinfo(1, "S").source

local errors = {}

-- The frame that called into our code, and the name by which it did.
local function caller()
  local level, name = 2, nil
  while true do
    local frame = getinfo(level, "Sln")
    if not frame or (frame.source ~= OURS and frame.what ~= "tail") then
      return frame, name
    end
    level, name = level + 1, frame.name
  end
end

-- The innermost frame of the script's own code, if any.
function errors.script_frame()
  for level = 2, math.huge do
    local frame = getinfo(level, "Sl")
    if not frame or (frame.source ~= OURS and frame.currentline > 0) then
      return frame
    end
  end
end

function errors.fail(message)
  local frame = caller()
  if frame and frame.currentline > 0 then
    message = frame.short_src .. ":" .. frame.currentline .. ": " .. message
  end
  error(message, 0)
end

function errors.bad_argument(position, reason)
  local _, name = caller()
  name = name and name ~= "" and name or "?"
  errors.fail(("bad argument #%d to '%s' (%s)"):format(position, name, reason))
end

-- Each of the following takes a position, and then all of the checked function's arguments.

local function wrong_type(expected, position, ...)
  local found = select("#", ...) < position and "no value" or type((select(position, ...)))
  errors.bad_argument(position, expected .. " expected, got " .. found)
end

function errors.any(position, ...)
  if select("#", ...) < position then
    errors.bad_argument(position, "value expected")
  end
end

function errors.table(position, ...)
  local value = select(position, ...)
  return type(value) == "table" and value or wrong_type("table", position, ...)
end

function errors.func(position, ...)
  local value = select(position, ...)
  return type(value) == "function" and value or wrong_type("function", position, ...)
end

function errors.number(position, ...)
  local value = select(position, ...)
  return tonumber(value) or wrong_type("number", position, ...)
end

function errors.integer(position, ...)
  return (math.modf(errors.number(position, ...)))
end

function errors.optional_integer(default, position, ...)
  return select(position, ...) == nil and default or errors.integer(position, ...)
end

function errors.string(position, ...)
  local value = select(position, ...)
  local kind = type(value)
  if kind ~= "string" and kind ~= "number" then
    wrong_type("string", position, ...)
  end
  return value .. ""
end

return errors
