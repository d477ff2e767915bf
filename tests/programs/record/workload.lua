-- A short tour of the interpreter.
local words, index = {}, {}
for number = 1, 6 do
  local word = ("%x-%s"):format(number * 7919 % 1009, ("ab"):rep(number % 5))
  words[#words + 1], index[word], index[number / 4] = word, number, word
end
table.sort(words, function(left, right) return left > right end)
local total = 0
for _, value in pairs(index) do total = total + #tostring(value) end
print(total, (table.concat(words, " "):gsub("(%d+)%-a", "<%1>")):sub(1, 40))

local squares = coroutine.wrap(function() for n = 1, 5 do coroutine.yield(n ^ 2 // 1) end end)
print(squares(), squares(), pcall(error, "caught"))
print(pcall(function() return 1 + {} end))
local vector = setmetatable({}, {__index = function(_, key) return key << 3 | 1 end})
print(vector[4], utf8.char(955), string.unpack("<i2", "\1\2"), load("return ...")(math.pi))
for word in pairs(index) do index[word] = nil end
collectgarbage()
