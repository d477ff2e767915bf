-- Tables, strings, calls and the collector, for as many rounds as the argument says.
local function fibonacci(n) return n < 2 and n or fibonacci(n - 1) + fibonacci(n - 2) end
local total = 0
for round = 1, tonumber(arg[1]) do
  local words = {}
  for number = 1, 200 do words[number] = tostring(number * 7919 % 1009 + round) end
  table.sort(words)
  total = total + fibonacci(15) + #table.concat(words, " "):gsub("%d7", "x")
end
print(total)
