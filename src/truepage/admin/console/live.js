// Keeps a view current. The console works without it.
const REFRESH_MS = 4000;
const toggle = document.querySelector("#live");

// A refresh must never take away what someone is typing, reading or selecting.
function busy(main) {
  const focused = document.activeElement;
  const typed = [...main.querySelectorAll("input[type=text], input[type=url]")].some((one) => one.value !== one.defaultValue);
  return (
    document.hidden ||
    typed ||
    (focused !== main && main.contains(focused)) ||
    main.querySelector("details[open], .plot:hover, form:hover, a:hover") ||
    String(getSelection())
  );
}

async function refresh() {
  const main = document.querySelector("main");
  if (!toggle.checked || busy(main)) return;
  const address = new URL(location);
  address.searchParams.delete("done");
  const reply = await fetch(address);
  if (reply.status === 401) return location.reload();
  const next = new DOMParser().parseFromString(await reply.text(), "text/html").querySelector("main");
  if (!next || busy(main)) return;
  const scrolled = [...main.querySelectorAll(".scroll")].map((one) => one.scrollLeft);
  main.replaceChildren(...next.childNodes);
  main.querySelectorAll(".scroll").forEach((one, place) => (one.scrollLeft = scrolled[place] ?? 0));
}

async function loop() {
  const unreachable = await refresh().then(() => false, () => true);
  document.querySelector("#offline").hidden = !unreachable;
  setTimeout(loop, REFRESH_MS);
}

if (toggle) {
  toggle.parentElement.hidden = false;
  toggle.checked = sessionStorage.getItem("live") !== "off";
  toggle.addEventListener("change", () => sessionStorage.setItem("live", toggle.checked ? "on" : "off"));
  setTimeout(loop, REFRESH_MS);
}
