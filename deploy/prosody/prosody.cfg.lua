-- Prosody for a maest cluster. /etc/maest/server is the folder `server` of `maest cluster init`.
local server = ENV_MAEST_SERVER or "/etc/maest/server"

plugin_paths = { CFG_CONFIGDIR }
data_path = ENV_MAEST_DATA or "/var/lib/prosody"
log = { warn = "*console" }

-- Not `limits`, which would throttle projects' files; not `smacks`, which hides a dead agent.
modules_enabled = { "roster", "saslauth", "tls", "disco", "ping" }
modules_disabled = { "s2s", "s2s_auth_certs", "offline" }

c2s_interfaces = { ENV_MAEST_INTERFACE or "0.0.0.0" }
c2s_ports = { tonumber(ENV_MAEST_PORT or 5222) }
c2s_direct_tls_ports = {}
c2s_require_encryption = true
c2s_stanza_size_limit = 256 * 1024
-- With its own 4 KiB, it pauses after each read, and files move at 2 MB a second.
network_default_read_size = 128 * 1024
network_settings = { nagle = false, tcp_backlog = 1024 }

allow_registration = false
authentication = "maest"
maest_accounts = server .. "/accounts"
storage = "memory"
certificates = server
ssl = { certificate = server .. "/certificate.pem", key = server .. "/key.pem" }

VirtualHost "maest.internal"
