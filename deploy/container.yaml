# The image's settings. To replace them, mount a file at /var/lib/truepage/truepage.yaml.
sites: ["${TRUEPAGE_SITE}"]
store: "${TRUEPAGE_STORE}"
listen: 0.0.0.0:3000
admin:
  listen: 0.0.0.0:3001
