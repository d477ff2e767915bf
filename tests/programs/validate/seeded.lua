-- Lua seeds its hashes with the time and the address of a function, and this prints what follows.
local keys = {[print] = 1, [{}] = 2}
for number = 1, 40 do keys["key" .. number] = math.random(1000) end
for key, value in pairs(keys) do print(key, value) end
print(pcall(error, os.time()), os.clock())
