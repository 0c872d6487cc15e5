// An Express app behind a real client: node edge.cjs CLIENT PORT SERVICE SITE_PORT TOKEN
const http = require("node:http");
const express = require("express");

const [client, port, service, sitePort, token] = process.argv.slice(2);
// Without an address, prerender-node would call its vendor.
if (!service.startsWith("http://127.0.0.1:")) throw new Error("the service must be on loopback");

const clients = {
  prerender: () => require("prerender-node").set("prerenderServiceUrl", service).set("prerenderToken", token),
  rendertron: () =>
    require("rendertron-middleware").makeMiddleware({ proxyUrl: `${service}/render`, injectShadyDom: true, timeout: 60000 }),
};

express()
  .use(clients[client]())
  .use((request, response) =>
    http.get({ host: "127.0.0.1", port: sitePort, path: request.originalUrl }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
    ),
  )
  .listen(port, "127.0.0.1");
