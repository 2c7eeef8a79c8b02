// Small helpers for the document. Text only ever enters it as text nodes.

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} Kind
 */
function byIdOf(id, Kind) {
  const element = document.getElementById(id);
  if (!(element instanceof Kind)) {
    throw new Error(`the page has no #${id}`);
  }
  return element;
}

/** @param {string} id */
function byId(id) {
  return byIdOf(id, HTMLElement);
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/** @type {Map<string, string>} */
const colours = new Map();

/** @param {string} name Of a variable in page.css. */
function colour(name) {
  if (!colours.has(name)) {
    colours.set(name, getComputedStyle(document.body).getPropertyValue(`--${name}`));
  }
  return colours.get(name) ?? "";
}

/**
 * Clears a canvas, and scales it so that a unit is a CSS pixel.
 * @param {HTMLCanvasElement} canvas
 */
function beginDrawing(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `11px ${colour("mono")}`;
  pen.textBaseline = "middle";
  return { pen, width, height };
}

/**
 * Calls back with the share of an element's width at which the pointer is pressed or dragged.
 * @param {HTMLElement} element
 * @param {(share: number) => void} onDrag
 */
function followDrags(element, onDrag) {
  /** @param {PointerEvent} event */
  const follow = (event) => onDrag(clamp(event.offsetX / element.clientWidth, 0, 1));
  element.onpointerdown = (event) => {
    element.setPointerCapture(event.pointerId);
    follow(event);
  };
  element.onpointermove = (event) => element.hasPointerCapture(event.pointerId) && follow(event);
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
function clamp(value, low, high) {
  return Math.max(low, Math.min(value, high));
}

const grouped = new Intl.NumberFormat("en").format;

/** @param {number} offset */
function hex(offset) {
  return `0x${offset.toString(16)}`;
}

/** @param {number} count */
function bytesText(count) {
  if (count < 10000) {
    return `${grouped(count)} B`;
  }
  const [unit, name] = count < 2 ** 20 ? [2 ** 10, "KiB"] : [2 ** 20, "MiB"];
  return `${(count / unit).toFixed(1)} ${name}`;
}
