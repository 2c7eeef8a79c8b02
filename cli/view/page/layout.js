// The heap at one step: its blocks, and what each byte is for.

const HEADER_BYTES = 8;
const LINK_BYTES = 8;
const FOOTER_BYTES = 4;
const ROW_WORDS = 7;
const STATES = /** @type {const} */ (["live", "held", "free", "retired"]);

/**
 * @typedef {object} Block
 * @property {number} start Of its header.
 * @property {number} payload
 * @property {number} end
 * @property {number} size
 * @property {typeof STATES[number]} state
 * @property {number} list
 * @property {number} next The payload of the next block on its list, or NOWHERE.
 * @property {number} prev
 * @property {boolean} verified False past a damaged header, where the block is as last seen.
 */

/**
 * Each role has a colour of that name in page.css.
 * @typedef {"header" | "canary" | "link" | "footer"} Metadata
 * @typedef {Block["state"] | Metadata | "control" | "untouched"} Role
 * @typedef {{role: Role, start: number, end: number}} Part
 */

class Layout {
  /** @param {Engine} engine It must stay at this step for as long as the layout is used. */
  constructor(engine) {
    engine.call.view_find_damage();
    this.engine = engine;
    this.report = engine.report();
    const [rows, count, verified] = engine.words(engine.call.view_blocks(), 3);
    this.rows = engine.words(rows, count * ROW_WORDS).slice();
    this.count = count;
    this.verified = verified;
    this.first = count > 0 ? this.block(0).start : 0;
    this.highWater = Math.min(this.report.highWater, this.report.regionSize);
  }

  /**
   * @param {number} index
   * @returns {Block}
   */
  block(index) {
    const { rows } = this;
    const at = index * ROW_WORDS;
    const start = rows[at] - HEADER_BYTES;
    return {
      start,
      payload: rows[at],
      end: start + rows[at + 1],
      size: rows[at + 2],
      state: STATES[rows[at + 3]],
      list: rows[at + 4],
      next: rows[at + 5],
      prev: rows[at + 6],
      verified: index < this.verified,
    };
  }

  /**
   * The index of the last block that starts at or before an offset, or 0.
   * @param {number} offset
   */
  indexAt(offset) {
    let [low, high] = [0, this.count];
    while (high - low > 1) {
      const middle = (low + high) >>> 1;
      if (this.rows[middle * ROW_WORDS] - HEADER_BYTES <= offset) {
        low = middle;
      } else {
        high = middle;
      }
    }
    return low;
  }

  /**
   * @param {number} offset
   * @returns {Block?}
   */
  blockAt(offset) {
    const block = this.count > 0 ? this.block(this.indexAt(offset)) : null;
    return block && offset >= block.start && offset < block.end ? block : null;
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  blocksIn(from, to) {
    const first = this.indexAt(from);
    const length = Math.min(this.count, this.indexAt(to) + 1) - first;
    return Array.from({ length }, (_, index) => this.block(first + index));
  }

  /**
   * Whether a block is just the end of the region, which no list holds.
   * @param {Block} block
   */
  isUntouched(block) {
    return block.state === "free" && block.payload >= this.highWater;
  }

  /**
   * What was requested for a live block, or what a freed one has room for.
   * @param {Block} block
   */
  sizeOf(block) {
    const end = Math.min(block.end, this.highWater - HEADER_BYTES);
    return block.state === "live" ? block.size : end - block.payload;
  }

  /**
   * @param {Block} block
   * @returns {Part[]} In address order.
   */
  partsOf(block) {
    const { payload, end, state } = block;
    /**
     * Each role, and where it ends.
     * @type {[Role, number][]}
     */
    const ends = [["header", payload]];
    if (state === "live") {
      ends.push(["live", payload + block.size], ["canary", end]);
    } else if (state === "held") {
      ends.push(["held", end - LINK_BYTES], ["link", end]);
    } else if (state === "retired") {
      ends.push(["retired", end]);
    } else {
      const sentinel = Math.min(end, this.highWater - HEADER_BYTES);
      if (sentinel > payload) {
        ends.push(["link", payload + LINK_BYTES], ["free", sentinel - FOOTER_BYTES]);
        ends.push(["footer", sentinel]);
      }
      ends.push(["header", Math.min(end, this.highWater)], ["untouched", end]);
    }
    let start = block.start;
    return ends.flatMap(([role, stop]) =>
      stop > start ? [{ role, start, end: (start = stop) }] : [],
    );
  }

  /**
   * @param {number} offset
   * @returns {Role}
   */
  roleAt(offset) {
    const block = this.blockAt(offset);
    const part = block && this.partsOf(block).find(({ end }) => offset < end);
    if (part) {
      return part.role;
    }
    return offset < this.first ? "control" : offset < this.highWater ? "header" : "untouched";
  }

  /**
   * @param {Block} block
   * @returns {string} The script's id for it, or nothing.
   */
  idOf(block) {
    const id = block.state === "free" ? -1 : this.engine.call.view_id_at(block.payload);
    return id < 0 ? "" : String(id);
  }

  /** @param {number} offset Less than the region's size. */
  byteAt(offset) {
    return this.engine.bytes(this.report.region + offset, 1)[0];
  }

  /**
   * The first block and the length of each list that is not empty: free lists, then held queues.
   * @returns {{head: Block, length: number}[]}
   */
  lists() {
    /** @type {Map<number, Block[]>} */
    const members = new Map();
    for (let index = 0; index < this.verified; index++) {
      const state = STATES[this.rows[index * ROW_WORDS + 3]];
      const block = state === "free" || state === "held" ? this.block(index) : null;
      if (block && !this.isUntouched(block)) {
        const key = block.list + (state === "held" ? 2 ** 16 : 0);
        (members.get(key) ?? members.set(key, []).get(key))?.push(block);
      }
    }
    return [...members]
      .sort(([a], [b]) => a - b)
      .map(([, blocks]) => {
        const linkedTo = new Set(blocks.map((block) => block.next));
        const head = blocks.find((block) => !linkedTo.has(block.payload)) ?? blocks[0];
        return { head, length: blocks.length };
      });
  }
}
