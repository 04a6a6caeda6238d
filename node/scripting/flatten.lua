-- A script's result as a flat list, which `conversion.py` turns into a reply.
--
-- A string stands for itself. Anything else is a tag and one value; for an aggregate that is its
-- length, and its elements follow. Tables are read raw, so none of the script's code runs.

local tag, max_depth, max_bytes = ...
local next, rawget, type = next, rawget, type

local tokens, count, bytes

local function add(token)
  count = count + 1
  tokens[count] = token
  if type(token) == "string" then
    bytes = bytes + #token
    if bytes > max_bytes then -- Python would get a copy for each mention of one string
      error("not enough memory", 0)
    end
  end
end

local function add_tagged(kind, value)
  tokens[count + 1], count = kind, count + 1
  add(value)
  return count
end

local function field(subject, name, kind)
  local value = rawget(subject, name)
  return type(value) == kind and value
end

local SCALAR_FIELDS = {
  { "err", "string", tag.ERROR },
  { "ok", "string", tag.STATUS },
  { "double", "number", tag.DOUBLE },
  { "big_number", "string", tag.BIG_NUMBER },
}

local add_value

local function add_table(subject, depth)
  for _, scalar in ipairs(SCALAR_FIELDS) do
    local value = field(subject, scalar[1], scalar[2])
    if value then
      return add_tagged(scalar[3], value)
    end
  end
  local verbatim = field(subject, "verbatim_string", "table")
  if verbatim and field(verbatim, "format", "string") and field(verbatim, "string", "string") then
    return add_tagged(tag.VERBATIM, verbatim.string)
  end
  if depth > max_depth then
    error({ err = "ERR reached lua stack limit" })
  end

  local map, set = field(subject, "map", "table"), field(subject, "set", "table")
  local length, length_at = 0, add_tagged(map and tag.MAP or set and tag.SET or tag.ARRAY, 0)
  if map or set then
    for key, value in next, map or set do
      length = length + 1
      add_value(key, depth + 1)
      if map then
        add_value(value, depth + 1)
      end
    end
  else
    for index, value in ipairs(subject) do
      length = index
      add_value(value, depth + 1)
    end
  end
  tokens[length_at] = length
end

function add_value(value, depth)
  local kind = type(value)
  if kind == "string" then
    add(value)
  elseif kind == "number" then
    add_tagged(tag.INTEGER, value)
  elseif kind == "table" then
    add_table(value, depth)
  elseif kind == "boolean" then
    add_tagged(tag.BOOLEAN, value)
  else
    add_tagged(tag.NULL, false)
  end
end

local flatten = {}

function flatten.result(value)
  tokens, count, bytes = {}, 0, 0
  add_value(value, 1)
  return tokens
end

function flatten.forget()
  tokens = nil
end

return flatten
