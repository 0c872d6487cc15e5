// Asks the API, picks the page for the address, and draws it with its metadata.

import { h } from "./elements.js";
import { SHOP, categoryPage, frame, homePage, missingPage, productPage } from "./pages.js";

async function api(path) {
  const reply = await fetch(`/api/${path}`, { cache: "no-store" });
  if (reply.status === 404) return null;
  if (!reply.ok) throw new Error(`/api/${path} answered ${reply.status}`);
  return reply.json();
}

async function pageAt(path, menu) {
  if (path === "/") return homePage(await api("catalogue"));
  const category = menu.categories.find(({ url }) => url === path);
  if (category) return categoryPage(category, await api(`categories/${path.split("/").pop()}`));
  // Only the id counts, so a product keeps answering at every slug that it ever had.
  const id = path.match(/^\/product\/prd-(\w+)(\/[^/]*)?$/)?.[1];
  const product = id && (await api(`products/${id}`));
  return product ? productPage(product, menu) : missingPage();
}

function describe({ title, description, canonical, status, structuredData }) {
  document.title = `${title} | ${SHOP}`;
  const add = (...element) => document.head.append(h(...element));
  if (description) add("meta", { name: "description", content: description });
  if (canonical) add("link", { rel: "canonical", href: new URL(canonical, location.origin) });
  if (status) add("meta", { name: "prerender-status-code", content: status });
  if (structuredData) add("script", { type: "application/ld+json" }, JSON.stringify(structuredData));
}

const menu = await api("menu");
const page = await pageAt(location.pathname, menu);
describe(page);
document.getElementById("app").replaceChildren(...frame(page.content, menu));
