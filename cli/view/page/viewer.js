// Holds the page's state, and turns what the user does into changes of it.

const PROGRESS_INTERVAL_MS = 250;

class Viewer {
  /**
   * @param {WebAssembly.Module} module
   * @param {Script} script
   */
  constructor(module, script) {
    this.module = module;
    this.timeline = this.timelineOf(script);
    this.map = new HeapMap((offset) => this.select(offset));
    /**
     * Null while the engine is away from the step on show.
     * @type {Layout?}
     */
    this.layout = null;
    /** The step on show or, while work is queued, the one asked for. */
    this.wanted = 0;
    this.queue = Promise.resolve();
    this.queued = 0;
    this.paintedAt = 0;
  }

  /** @param {Script} script */
  timelineOf(script) {
    return new Timeline(this.module, script, async (share) => {
      if (performance.now() - this.paintedAt > PROGRESS_INTERVAL_MS) {
        byId("progress").style.width = `${100 * share}%`;
        await new Promise((resume) => setTimeout(resume));
        this.paintedAt = performance.now();
      }
    });
  }

  /**
   * Does one piece of work at a time, then shows the wanted step. An error goes under the prompt.
   * @param {() => Promise<void> | void} work
   */
  perform(work) {
    this.queued++;
    document.body.setAttribute("aria-busy", "true");
    /** @param {Error} error */
    const complain = (error) => void (byId("error").textContent = error.message);
    this.queue = this.queue.then(async () => {
      this.paintedAt = performance.now();
      this.layout = this.map.layout = null;
      await (async () => work())().catch(complain);
      if (this.queued === 1) {
        await this.showWanted().catch(complain);
        byId("progress").style.width = "0";
      }
      document.body.setAttribute("aria-busy", String(--this.queued > 0));
    });
    return this.queue;
  }

  async showWanted() {
    const { timeline } = this;
    const step = (this.wanted = clamp(this.wanted, 0, timeline.last));
    await timeline.seek(step);
    const layout = (this.layout = new Layout(timeline.engine));
    const { damagedByte, faultBlock, pointer } = layout.report;
    const places = timeline.faults.includes(step) ? [damagedByte, faultBlock, pointer] : [pointer];
    showListing(timeline, (chosen) => this.goTo(chosen));
    showStatus(timeline, layout);
    showPlace(timeline, layout);
    showLists(layout, (offset) => this.select(offset));
    showControls(timeline);
    this.select(places.find((place) => place !== NOWHERE) ?? NOWHERE);
  }

  /** @param {number} offset */
  select(offset) {
    if (this.layout) {
      showBytes(this.layout, offset);
      this.map.show(this.layout, offset);
    }
  }

  /** @param {number} step */
  goTo(step) {
    this.wanted = clamp(step, 0, this.timeline.last);
    return this.perform(() => {});
  }

  goToNextFault() {
    const { faults } = this.timeline;
    return this.goTo(faults.find((step) => step > this.wanted) ?? faults[0] ?? this.wanted);
  }

  /**
   * Shows a script at its first fault, or else at its end.
   * @param {Script} script
   */
  async adopt(script) {
    const target = script.setting("target");
    if (!target.startsWith("heap")) {
      script.header += "target heap\nregion 0";
      script.preface.push(`Written for the target ${target}, and shown on the region heap.`);
    }
    const timeline = this.timelineOf(script);
    await timeline.survey();
    this.timeline = timeline;
    this.wanted = timeline.faults[0] ?? timeline.last;
    document.title = `${script.name || "New heap"} · picket`;
    byId("name").textContent = script.name;
    byId("preface").textContent = script.preface.join("\n");
    byId("error").textContent = "";
    this.map.isZoomedByHand = false;
    this.showRun();
  }

  /** Draws what depends on the whole run, not on the step. */
  showRun() {
    this.map.fit(peakTouched(this.timeline));
    drawPlot(this.timeline);
  }

  /** @param {File} file */
  open(file) {
    return this.perform(async () => {
      const data = new Uint8Array(await file.arrayBuffer());
      await this.adopt(await Script.read(this.module, file.name, data));
    });
  }

  /**
   * Takes lines of the text form: all of them or, if one is bad, none. Operations go in after the
   * present step.
   * @param {string} text
   * @param {() => void} [onAccepted]
   */
  enter(text, onAccepted) {
    return this.perform(async () => {
      const { script } = this.timeline;
      const { header } = script;
      const lines = text.split(/\r\n?|\n/);
      /** @type {(Uint8Array | null)[]} */
      let ops;
      try {
        ops = lines.map((line) => script.codec.parseLine(line));
        await this.applyHeader(header);
      } catch (error) {
        script.header = header;
        throw error;
      }
      byId("error").textContent = "";
      onAccepted?.();
      const before = this.wanted;
      ops.forEach((op, index) => {
        if (op) {
          script.insert(this.wanted++, op);
          if (commentOf(lines[index])) {
            script.comments.set(this.wanted, commentOf(lines[index]));
          }
        }
      });
      if (this.wanted > before) {
        await this.timeline.surveyFrom(before);
      }
      this.showRun();
    });
  }

  /** @param {string} former The header that the timeline was made with. */
  async applyHeader(former) {
    const { script } = this.timeline;
    if (!script.setting("target").startsWith("heap")) {
      throw new Error("the page runs only the region heap's targets");
    }
    if (script.header !== former) {
      await this.timeline.survey();
    }
  }

  removePresent() {
    return this.perform(async () => {
      if (this.wanted > 0) {
        this.timeline.script.remove(this.wanted--);
        await this.timeline.surveyFrom(this.wanted);
        this.showRun();
      }
    });
  }

  save() {
    const { script } = this.timeline;
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([script.toText()], { type: "text/plain" }));
    link.download = `${script.name.replace(/.*\/|\.[^./]*$/g, "") || "heap"}.txt`;
    link.click();
    URL.revokeObjectURL(link.href);
  }

  redraw() {
    colours.clear();
    drawPlot(this.timeline);
    this.select(this.map.selected);
  }
}
