// A script's whole run: what each step did, and the means to stand at any of them.

const CHECKPOINTS_PER_RUN = 32;
/** Running this many steps costs about as much as a checkpoint of a few megabytes. */
const FAR_STEPS = 32768;
const NEAR_STEPS = 512;
const FRAGMENTATION_SAMPLES = 160;

/**
 * Why a run ends badly. Caught misuse is no such end.
 * @typedef {{step: number, title: string, detail: string}} Ending
 */

class Timeline {
  /**
   * @param {WebAssembly.Module} module
   * @param {Script} script
   * @param {(share: number) => Promise<void>} onProgress
   */
  constructor(module, script, onProgress) {
    this.module = module;
    this.script = script;
    this.onProgress = onProgress;
    /** SAMPLE.words for each step, from 0. */
    this.samples = new Uint32Array();
    /**
     * Pairs of a step and a share.
     * @type {[number, number][]}
     */
    this.fragmentation = [];
    /**
     * The steps to jump to.
     * @type {number[]}
     */
    this.faults = [];
    /** @type {Ending?} */
    this.ending = null;
    /** The last step that can be shown. */
    this.last = 0;
    /** Where the engine stands; Infinity if it must be restored before any use. */
    this.step = Infinity;
    this.walkFrom = 0;
    this.engine = script.codec;
    /** @type {Checkpoints?} */
    this.checkpoints = null;
  }

  async restart() {
    const engine = await Engine.create(this.module, this.script.header);
    if (!engine.call.view_start(this.walkFrom)) {
      throw new Error("the region and its spare bytes do not fit in the page's 2 GiB of memory");
    }
    this.engine = engine;
    this.step = 0;
    this.checkpoints = new Checkpoints(engine);
    this.checkpoints.keep(0);
  }

  /**
   * Runs on to a step, or as far as the run goes.
   * @param {number} step
   * @returns {boolean} Whether it can go on.
   */
  advance(step) {
    const { engine } = this;
    let goesOn = true;
    while (goesOn && this.step < step) {
      const from = this.step;
      const count = Math.min(BATCH, step - from);
      engine.bytes(engine.opBuffer).set(this.script.between(from, from + count));
      try {
        goesOn = Boolean(engine.call.view_advance(engine.opBuffer, count, engine.wordBuffer));
      } finally {
        this.step = engine.call.view_step();
        const samples = engine.words(engine.wordBuffer, (this.step - from) * SAMPLE.words);
        this.samples.set(samples, (from + 1) * SAMPLE.words);
      }
    }
    return goesOn;
  }

  /** @param {number} step At most `last`. */
  async seek(step) {
    const checkpoint = this.checkpoints?.areAffordable() && this.checkpoints.latestAt(step);
    if (checkpoint && (step < this.step || checkpoint.step > this.step + FAR_STEPS / 4)) {
      this.checkpoints?.restore(checkpoint);
      this.step = checkpoint.step;
    } else if (step < this.step) {
      await this.restart();
    }
    if (this.checkpoints && step - this.step > FAR_STEPS / 4 && step < this.last) {
      this.advance(step - NEAR_STEPS);
      this.checkpoints.near = this.checkpoints.take(this.step);
    }
    this.advance(step);
  }

  /** Runs the script anew, as after a change to its settings. */
  async survey() {
    this.walkFrom = 0;
    await this.restart();
    await this.surveyFrom(0);
  }

  /**
   * @param {number} unchanged The last step that an edit left as it was.
   * @returns {Promise<void>}
   */
  async surveyFrom(unchanged) {
    const from = Math.min(unchanged, this.last);
    this.samples = withRoom(this.samples, (this.script.length + 1) * SAMPLE.words, Uint32Array);
    this.checkpoints?.dropAfter(from);
    await this.seek(from);
    this.fragmentation = this.fragmentation.filter(([step]) => step < from);
    try {
      await this.runToEnd();
      this.ending = this.judge();
    } catch (error) {
      if (!(error instanceof WebAssembly.RuntimeError)) {
        throw error;
      }
      this.ending = this.crashed(error);
    }
    if (this.ending && !this.walkFrom && (await this.findEarlierStep())) {
      await this.restart();
      return this.surveyFrom(0);
    }
    this.listFaults();
  }

  async runToEnd() {
    const { length } = this.script;
    const stride = Math.ceil(length / FRAGMENTATION_SAMPLES) || 1;
    const spacing = Math.max(length / CHECKPOINTS_PER_RUN, FAR_STEPS);
    let checkpointed = this.checkpoints?.latestAt(this.step)?.step ?? 0;
    for (let goesOn = true; ; ) {
      this.fragmentation.push([this.step, this.engine.call.view_fragmentation()]);
      if (!goesOn || this.step === length) {
        return;
      }
      if (this.step - checkpointed >= spacing) {
        this.checkpoints?.keep((checkpointed = this.step));
      }
      await this.onProgress(this.step / length);
      goesOn = this.advance(Math.min(this.step + stride, length));
    }
  }

  /** @returns {Ending?} */
  judge() {
    const step = (this.last = this.step);
    let report = this.engine.report();
    let when = "";
    if (!report.brokenRule && step === 0 && report.highWater === NOWHERE) {
      const detail = "The region is too small for a heap with these settings, or has too many lists.";
      return { step, title: "No heap", detail };
    }
    if (!report.brokenRule) {
      this.step = Infinity;
      this.engine.call.view_finish();
      report = this.engine.report();
      when = " in the checks after the last step";
    }
    const title = `The allocator broke the rule '${report.brokenRule}'${when}`;
    const detail = `Expected: ${report.expected}. Seen: ${report.seen}.`;
    return report.brokenRule ? { step, title, detail } : null;
  }

  /**
   * @param {Error} error
   * @returns {Ending}
   */
  crashed(error) {
    const step = this.engine.call.view_step();
    this.last = Math.min(step - 1, this.script.length);
    this.step = Infinity;
    const where = step > this.script.length ? "after the last step" : `in step ${step}`;
    const detail = `This is the heap just before. The browser says: ${error.message}.`;
    return { step: this.last, title: `The allocator crashed ${where}`, detail };
  }

  /** Spaced walks see a broken heap late. This has the engine find the step that broke it. */
  async findEarlierStep() {
    const engine = await Engine.create(this.module, this.script.header);
    const ops = engine.copyIn(this.script.between(0, this.last));
    this.walkFrom = engine.call.view_first_bad_step(ops, this.last);
    return this.walkFrom > 0;
  }

  listFaults() {
    this.faults = [];
    for (let step = 0; step <= this.last; step++) {
      if (this.sample(step, SAMPLE.marks) & MARK_FAULT || step === this.ending?.step) {
        this.faults.push(step);
      }
    }
  }

  /**
   * @param {number} step
   * @param {number} field Of SAMPLE.
   */
  sample(step, field) {
    return this.samples[step * SAMPLE.words + field];
  }
}
