FROM debian:bookworm-slim

RUN apt-get update && apt-get install -y --no-install-recommends prosody lua-sec && rm -rf /var/lib/apt/lists/*
COPY prosody.cfg.lua mod_auth_maest.lua /etc/maest/

USER prosody
EXPOSE 5222
CMD ["prosody", "-F", "--config", "/etc/maest/prosody.cfg.lua"]
