// Copies of an engine's memory. Going back is restoring the nearest one and running forwards.

const CHECKPOINT_BUDGET = 384 << 20;
/** The script engine keeps a fence just past the region's end. */
const REGION_MARGIN = 1024;

/**
 * @typedef {object} Checkpoint
 * @property {number} step
 * @property {Uint8Array} low The memory up to the region's end.
 * @property {Uint8Array} high The memory after the room that the region has to grow into.
 * @property {number} pieces
 */

class Checkpoints {
  /** @param {Engine} engine With its run started. */
  constructor(engine) {
    this.engine = engine;
    /**
     * In order of step.
     * @type {Checkpoint[]}
     */
    this.kept = [];
    /**
     * One just before the user's place, which makes each step back short.
     * @type {Checkpoint?}
     */
    this.near = null;
    this.region = engine.report().region;
    this.highStart = engine.pieces.find((start) => start > this.region) ?? engine.top;
  }

  lowEnd() {
    const regionEnd = this.region + this.engine.call.view_region_size();
    return Math.min(regionEnd + REGION_MARGIN, this.highStart);
  }

  /** Past a size, running anew is quicker than copying or clearing the memory. */
  areAffordable() {
    return this.lowEnd() + this.engine.top - this.highStart <= CHECKPOINT_BUDGET / 3;
  }

  /**
   * @param {number} step
   * @returns {Checkpoint?} Null if the heap is too large to copy.
   */
  take(step) {
    const { engine, highStart } = this;
    if (!this.areAffordable()) {
      return null;
    }
    const low = engine.bytes(0, this.lowEnd()).slice();
    const high = engine.bytes(highStart, engine.top - highStart).slice();
    return { step, low, high, pieces: engine.pieces.length };
  }

  /** @param {number} step Later than all that are kept. */
  keep(step) {
    const checkpoint = this.take(step);
    if (checkpoint) {
      this.kept.push(checkpoint);
    }
    const size = () => this.kept.reduce((sum, each) => sum + each.low.length + each.high.length, 0);
    while (size() > CHECKPOINT_BUDGET) {
      this.kept = this.kept.filter((_, index) => index % 2 === 0);
    }
  }

  /** @param {number} step */
  dropAfter(step) {
    this.kept = this.kept.filter((each) => each.step <= step);
    this.near = null;
  }

  /**
   * @param {number} step
   * @returns {Checkpoint?}
   */
  latestAt(step) {
    const kept = this.kept.filter((each) => each.step <= step).at(-1) ?? null;
    const { near } = this;
    return near && near.step <= step && near.step > (kept?.step ?? -1) ? near : kept;
  }

  /** @param {Checkpoint} checkpoint */
  restore({ low, high, pieces }) {
    const { engine, highStart } = this;
    const top = highStart + high.length;
    const memory = engine.bytes(0);
    memory.fill(0, low.length, this.lowEnd()).fill(0, top, engine.top);
    memory.set(low);
    memory.set(high, highStart);
    engine.top = top;
    engine.pieces.length = pieces;
  }
}
