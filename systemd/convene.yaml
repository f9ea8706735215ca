# The config of the convene service. After a change: systemctl reload convene
# Every key is described in /usr/share/doc/convene/docs/configuration.md.

# systemd opens this socket, so a new address also goes into: systemctl edit convene.socket
listen: 127.0.0.1:7420

# With no `tokens` here, the first start writes an admin token beside the database, as convene.token.
database: /var/lib/convene/convene.db

# Your own patterns, and the library that comes with convene.
patterns:
  - /etc/convene/patterns
  - /usr/share/convene/patterns

# Every user can read this file, so keep keys out of it. The file /etc/convene/secrets/openai is
# {credential: secret_openai}; after adding or changing one: systemctl restart convene
#
# agents:
#   - id: gpt
#     protocol: openai
#     url: https://api.openai.com/v1
#     model: gpt-6-luna
#     apiKey: {credential: secret_openai}
#     capabilities: [content-moderation]
#     replicas: 3
