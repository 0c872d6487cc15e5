// Sends a visitor's changes to the shop, and redraws one product's view every second.

import { drawing } from "./drawings.js";
import { h } from "./elements.js";

const FACTS = { name: "Name", price: "Price", canonical: "Canonical" };
const ANSWERS = {
  fresh: "Answered from a stored copy.",
  stale: "Answered from an older copy, as no new render could be had.",
  render: "Rendered while the crawler waited.",
  entity: "Answered from the copy of the product's canonical URL.",
  origin: "Answered with the shop's own empty shell, as there is no right copy yet.",
};

const byId = (id) => document.getElementById(id);
const { products } = await (await fetch("/api/catalogue")).json();
const chosen = products.find(({ id }) => id === new URLSearchParams(location.search).get("product")) ?? products[0];
const address = `/backstage/products/${chosen.id}`;
let drawn = "";
let asked = 0;

function show({ shop, crawler, detail, views, events, checkSeconds, sweepSeconds }) {
  const differs = (fact) => shop[fact] !== crawler[fact];
  const behind = Object.keys(FACTS).some(differs);
  const row = ([fact, name]) =>
    h("tr", {},
      h("th", { scope: "row" }, name),
      h("td", {}, shop[fact]),
      h("td", { class: differs(fact) ? "behind" : "" }, crawler[fact] ?? "none"));
  const line = ({ at, who, words, path }) =>
    h("li", { "data-who": who },
      h("time", {}, new Date(at * 1000).toLocaleTimeString("en-GB")), h("span", {}, words), h("code", {}, path ?? "in the shop"));
  byId("facts").replaceChildren(...Object.entries(FACTS).map(row));
  byId("events").replaceChildren(...events.map(line));
  byId("agreement").textContent = behind ? "Not caught up yet" : "They agree";
  byId("agreement").className = behind ? "behind" : "";
  byId("answer").textContent = `${ANSWERS[detail] ?? ""} (detail=${detail})`;
  byId("views").textContent = views;
  byId("pace").textContent = `This page asks as a crawler every second. In the demo a check of a page stands for ${
    checkSeconds} s and a sweep runs every ${sweepSeconds} s; the defaults are an hour and a day.`;
}

async function refresh() {
  const turn = ++asked;
  const reply = await fetch(address, { cache: "no-store" }).catch(() => null);
  const text = reply ? await reply.text() : "The demo has stopped.";
  if (turn !== asked || text === drawn) return;
  drawn = text;
  if (reply?.ok) return show(JSON.parse(text));
  byId("agreement").textContent = text;
  byId("agreement").className = "behind";
}

function send(form, change) {
  byId(form).addEventListener("submit", async (event) => {
    event.preventDefault();
    const reply = await fetch(address, { method: "POST", body: JSON.stringify(change()) }).catch(() => null);
    byId("problem").textContent = reply ? await reply.text() : "The demo has stopped.";
    await refresh();
  });
}

const choice = (product) =>
  h("a", {
    href: `?product=${product.id}`,
    class: `picture glaze-${product.colour.toLowerCase()}`,
    title: product.title,
    ...(product === chosen && { "aria-current": "true" }),
  }, drawing(product.drawing));

byId("products").replaceChildren(...products.map(choice));
byId("new-price").value = chosen.price;
byId("new-title").value = chosen.title;
send("price", () => ({ price: byId("new-price").value }));
send("title", () => ({ title: byId("new-title").value }));
send("view", () => ({ view: true }));
for (;;) {
  if (!document.hidden) await refresh();
  await new Promise((resolve) => setTimeout(resolve, 1000));
}
