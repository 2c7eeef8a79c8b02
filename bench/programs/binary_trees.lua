-- Builds and drops binary trees of many depths beside one that stays alive.

---@param depth integer
---@return table
local function grow(depth)
    if depth == 0 then
        return {}
    end
    return { grow(depth - 1), grow(depth - 1) }
end

---@param tree table
---@return integer
local function count(tree)
    return tree[1] and 1 + count(tree[1]) + count(tree[2]) or 1
end

local deepest = 15
local lasting = grow(deepest)
local nodes = 0
for depth = 3, deepest, 3 do
    for _ = 1, 1 << (deepest + 2 - depth) do
        nodes = nodes + count(grow(depth))
    end
end
print(nodes + count(lasting))
