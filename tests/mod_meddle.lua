-- While the file `meddle` holds a seed, Prosody repeats, delays and drops some of the messages.
local st = require "util.stanza"

local seed, passed = nil, setmetatable({}, { __mode = "k" })

module:add_timer(0.1, function()
	local file = io.open(prosody.paths.data .. "/meddle")
	local wanted = file and tonumber(file:read("*a"))
	if file then file:close() end
	if wanted and wanted ~= seed then math.randomseed(wanted) end
	seed = wanted
	return 0.1
end)

local function meddle(event)
	if not seed or passed[event.stanza] then return end
	local roll, copy = math.random(), st.clone(event.stanza)
	passed[copy] = true
	if roll < 0.3 then
		module:add_timer(math.random() * 3, function() module:send(copy) end)
	end
	-- Below 0.2 it arrives twice; then it is only late; then it never arrives.
	if roll >= 0.2 and roll < 0.35 then return true end
end

module:hook("message/full", meddle, 10)
module:hook("message/bare", meddle, 10)
