// The baseline: prerender with its default plugins and the options that it is given, confined to loopback.
const prerender = require("prerender");

const DEFAULT_PLUGINS = ["sendPrerenderHeader", "browserForceRestart", "addMetaTags", "removeScriptTags", "httpHeaders"];
const [browser, port, debuggingPort, options, cacheFile] = process.argv.slice(2);

const baseline = prerender({
  ...JSON.parse(options),
  host: "127.0.0.1",
  port: Number(port),
  browserDebuggingPort: Number(debuggingPort),
  chromeLocation: browser,
  extraChromeFlags: [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    // Chromium refuses to start as root with its sandbox on.
    ...(process.getuid() === 0 ? ["--no-sandbox"] : []),
  ],
});
DEFAULT_PLUGINS.forEach((name) => baseline.use(prerender[name]()));
if (cacheFile) {
  const { seconds, entries } = JSON.parse(require("node:fs").readFileSync(cacheFile, "utf8"));
  Object.assign(process.env, { CACHE_TTL: seconds, CACHE_MAXSIZE: 10 * entries.length });
  const plugin = require("prerender-memory-cache");
  // The entries start to age at the first request for a page, and not while the browser starts.
  baseline.use({
    requestReceived(request, _, next) {
      if (request.prerender.url) entries.splice(0).forEach(([url, html, ttl]) => ttl && plugin.cache.set(url, html, { ttl }));
      next();
    },
  });
  baseline.use(plugin);
}
baseline.start();
