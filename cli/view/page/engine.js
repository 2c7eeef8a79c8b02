// One instance of the WebAssembly module: the real heap and script engine. See ../wasm.

const NOWHERE = 0xffffffff;
const MARK_FAULT = 1;
const MARK_REFUSED = 2;
const MARK_SKIPPED = 4;
const SAMPLE = { requested: 0, used: 1, held: 2, touched: 3, marks: 4, words: 5 };
/** How many operations cross to or from the module in one call. */
const BATCH = 1024;

/**
 * @typedef {object} Report
 * @property {number} region Where the region starts in the module's memory.
 * @property {number} regionSize
 * @property {number} highWater This and the other places are offsets in the region, or NOWHERE.
 * @property {number} liveBlocks
 * @property {number} pointer
 * @property {string} skipped This and the other texts are empty where they do not apply.
 * @property {string} fault
 * @property {string} faultKind
 * @property {number} faultBlock
 * @property {number} damagedByte
 * @property {string} brokenRule
 * @property {string} expected
 * @property {string} seen
 */

class Engine {
  /**
   * @param {WebAssembly.Module} module
   * @param {string} [header] Settings in the text form.
   */
  static async create(module, header = "") {
    /** @type {Engine} */
    let engine;
    const env = { view_obtain: (/** @type {number} */ size) => engine.obtain(size >>> 0) };
    engine = new Engine(await WebAssembly.instantiate(module, { env }));
    engine.setHeader(header);
    return engine;
  }

  /** @param {WebAssembly.Instance} instance */
  constructor(instance) {
    this.call = /** @type {Record<string, (...words: number[]) => number>} */ (instance.exports);
    this.memory = /** @type {WebAssembly.Memory} */ (instance.exports.memory);
    /** The end of what has been handed out. */
    this.top = this.memory.buffer.byteLength;
    /**
     * Where each piece that was handed out starts.
     * @type {number[]}
     */
    this.pieces = [];
    this.opSize = this.call.view_op_size();
    this.opBuffer = this.obtain(BATCH * this.opSize);
    this.wordBuffer = this.obtain(BATCH * SAMPLE.words * 4);
  }

  /**
   * @param {number} size
   * @returns {number} The address, or 0.
   */
  obtain(size) {
    const start = this.top;
    const end = start + Math.ceil(size / 16) * 16;
    const lacking = end - this.memory.buffer.byteLength;
    try {
      this.memory.grow(Math.max(0, Math.ceil(lacking / 2 ** 20) * 16));
    } catch {
      return 0;
    }
    this.top = end;
    this.pieces.push(start);
    return start;
  }

  /**
   * This view and the next last only until the next call into the module.
   * @param {number} address
   * @param {number} [length]
   */
  bytes(address, length) {
    return new Uint8Array(this.memory.buffer, address, length);
  }

  /**
   * @param {number} address
   * @param {number} count
   */
  words(address, count) {
    return new Uint32Array(this.memory.buffer, address, count);
  }

  /** @param {number} address Of a C string, or 0. */
  text(address) {
    const bytes = this.bytes(address);
    return address ? new TextDecoder().decode(bytes.subarray(0, bytes.indexOf(0))) : "";
  }

  /**
   * @param {Uint8Array} data
   * @returns {number} The address of the module's copy.
   */
  copyIn(data) {
    const address = this.obtain(data.length);
    if (!address) {
      throw new Error("the browser has no memory left for this script");
    }
    this.bytes(address).set(data);
    return address;
  }

  /**
   * Throws the cause if the line is bad. A setting changes this engine's header.
   * @param {string} line
   * @returns {Uint8Array | null} The operation, if the line is one.
   */
  parseLine(line) {
    const [LINE_OP, LINE_BAD] = [2, 3];
    const data = new TextEncoder().encode(line);
    const found = this.call.view_parse_line(this.copyIn(data), data.length, this.opBuffer);
    if (found === LINE_BAD) {
      throw new Error(this.text(this.call.view_error()));
    }
    return found === LINE_OP ? this.bytes(this.opBuffer, this.opSize).slice() : null;
  }

  /** @param {string} text */
  setHeader(text) {
    this.call.view_clear_header();
    text.split("\n").forEach((line) => this.parseLine(line));
  }

  headerText() {
    return this.text(this.call.view_header_text());
  }

  /** @param {Uint8Array} op */
  opText(op) {
    this.bytes(this.opBuffer).set(op);
    return this.text(this.call.view_op_text(this.opBuffer)).trimEnd();
  }

  /** @returns {Report} */
  report() {
    const words = this.words(this.call.view_report(), 13).values();
    const number = () => /** @type {number} */ (words.next().value);
    const text = () => this.text(number());
    return {
      region: number(),
      regionSize: number(),
      highWater: number(),
      liveBlocks: number(),
      pointer: number(),
      skipped: text(),
      fault: text(),
      faultKind: text(),
      faultBlock: number(),
      damagedByte: number(),
      brokenRule: text(),
      expected: text(),
      seen: text(),
    };
  }
}
