// Starts the page from what `picket view` put in it.

/**
 * Everything embedded is in hexadecimal, so nothing in it can be taken for markup.
 * @param {string} id
 */
function embedded(id) {
  const digits = byId(`embedded-${id}`).textContent ?? "";
  /** @param {number} index */
  const digit = (index) => (digits.charCodeAt(index) & 15) + (digits.charCodeAt(index) >> 6) * 9;
  return new Uint8Array(digits.length / 2).map((_, at) => 16 * digit(2 * at) + digit(2 * at + 1));
}

async function start() {
  const decoder = new TextDecoder();
  const module = await WebAssembly.compile(embedded("module"));
  const script = await Script.read(module, decoder.decode(embedded("name")), embedded("script"));
  script.header = decoder.decode(embedded("header"));
  const viewer = new Viewer(module, script);
  await viewer.adopt(script);
  await viewer.perform(() => {});
  bindTransport(viewer);
  bindKeys();
  bindEditing(viewer);
  bindFiles(viewer);
  new ResizeObserver(() => viewer.redraw()).observe(byId("map-scroller"));
  matchMedia("(prefers-color-scheme: dark)").onchange = () => viewer.redraw();
  byIdOf("help", HTMLDetailsElement).open = script.length === 0;
  performance.mark("opened");
}

document.addEventListener("DOMContentLoaded", () =>
  start().catch((error) => {
    byId("status").className = "bad";
    byId("status-title").textContent = "The page cannot run this script";
    byId("status-detail").textContent = error.message;
    document.body.setAttribute("aria-busy", "false");
  }),
);
