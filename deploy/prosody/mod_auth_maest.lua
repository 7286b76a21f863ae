-- Accounts as `maest cluster` keeps them: a file each, with the SHA-256 of a long random password.
-- A session ends when its account's file goes or changes.
local hashes = require "util.hashes"
local sasl = require "util.sasl"

local folder = module:get_option_string("maest_accounts")

local function stored_hash(account)
	local file = account:match("^%l[%l%d._-]*$") and io.open(folder .. "/" .. account)
	if not file then return nil end
	local hash = file:read("*l")
	file:close()
	return hash
end

local provider = {}

function provider.user_exists(account)
	return stored_hash(account) ~= nil
end

function provider.test_password(account, password)
	local hash = stored_hash(account)
	return hash ~= nil and hashes.equals(hash, hashes.sha256(password, true))
end

function provider.get_sasl_handler()
	return sasl.new(module.host, {
		plain_test = function(_, account, password)
			return provider.test_password(account, password), true
		end,
	})
end

module:provides("auth", provider)

module:hook("authentication-success", function(event)
	event.session.maest_proof = stored_hash(event.session.username)
end)

module:hook("pre-resource-bind", function(event)
	if event.session.maest_proof ~= stored_hash(event.session.username) then
		event.error = { type = "auth", condition = "not-authorized" }
		return false
	end
end)

module:add_timer(1, function()
	for account, user in pairs(prosody.hosts[module.host].sessions) do
		local hash = stored_hash(account)
		for _, session in pairs(user.sessions) do
			if session.maest_proof ~= hash then session:close("not-authorized") end
		end
	end
	return 1
end)
