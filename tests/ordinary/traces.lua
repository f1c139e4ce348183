-- Loops that are compiled to traces, side exits that get patched, and a flush of them all.
for round = 1, 4 do
  local sum, words = 0, {}
  for i = 1, 5000000 do
    sum = (i % 7 == round) and (sum + i) % 1000003 or sum + 1
    if i % 5000 == 0 then words[#words + 1] = tostring(sum) end
  end
  print(sum, #table.concat(words))
  jit.flush()
end
