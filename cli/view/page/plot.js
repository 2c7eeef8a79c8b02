// Use and fragmentation over time. It is also the scrubber.

const PLOT_TOP = 8;
/** Back to front: each area's colour, and the samples whose sum is its height. */
const AREAS = [
  { fill: "free", fields: [SAMPLE.touched] },
  { fill: "held", fields: [SAMPLE.used, SAMPLE.held] },
  { fill: "header", fields: [SAMPLE.used] },
  { fill: "live", fields: [SAMPLE.requested] },
];

/** @param {Timeline} timeline */
function peakTouched(timeline) {
  let peak = 0;
  for (let step = 0; step <= timeline.last; step++) {
    peak = Math.max(peak, timeline.sample(step, SAMPLE.touched));
  }
  return peak;
}

/**
 * Steps take equal widths. Where they share a column it shows the one that uses most, so that no
 * peak is lost.
 * @param {Timeline} timeline
 */
function drawPlot(timeline) {
  const { pen, width, height } = beginDrawing(byIdOf("plot", HTMLCanvasElement));
  const steps = timeline.last + 1;
  const columns = Math.min(steps, width);
  const shown = Array.from({ length: columns }, (_, column) => {
    let best = Math.floor((column * steps) / columns);
    for (let step = best; step < Math.floor(((column + 1) * steps) / columns); step++) {
      best = timeline.sample(step, SAMPLE.used) > timeline.sample(best, SAMPLE.used) ? step : best;
    }
    return best;
  });
  const peak = peakTouched(timeline);
  /** @param {number} share */
  const yOf = (share) => height - 1 - share * (height - 1 - PLOT_TOP);
  /** @param {number} step */
  const xOf = (step) => ((step + 0.5) * width) / steps;

  for (const { fill, fields } of AREAS) {
    pen.fillStyle = colour(fill);
    pen.beginPath();
    pen.moveTo(0, height);
    shown.forEach((step, column) => {
      const bytes = fields.reduce((sum, field) => sum + timeline.sample(step, field), 0);
      const y = yOf(Math.min(1, bytes / (peak || 1)));
      pen.lineTo((column * width) / columns, y);
      pen.lineTo(((column + 1) * width) / columns, y);
    });
    pen.lineTo(width, height);
    pen.fill();
  }

  pen.strokeStyle = colour("fragmentation");
  pen.lineWidth = 2;
  pen.lineJoin = "round";
  pen.beginPath();
  for (const [step, share] of timeline.fragmentation.filter((point) => point[1] >= 0)) {
    pen.lineTo(xOf(step), yOf(share));
  }
  pen.stroke();

  pen.fillStyle = colour("damage");
  for (const x of new Set(timeline.faults.map((step) => Math.round(xOf(step))))) {
    fillArrowhead(pen, x, 9, Math.PI / 2, 10);
  }
  byId("plot-peak").textContent = bytesText(peak);
}

/**
 * @param {Timeline} timeline
 * @param {Layout} layout
 */
function showPlace(timeline, layout) {
  const { step, last } = timeline;
  byId("cursor").style.left = `${(100 * (step + 0.5)) / (last + 1)}%`;
  /** @param {number} field */
  const now = (field) => timeline.sample(step, field);
  const fragmentation = layout.engine.call.view_fragmentation();
  const figures = {
    requested: `${bytesText(now(SAMPLE.requested))} in ${grouped(layout.report.liveBlocks)}`,
    overhead: bytesText(Math.max(0, now(SAMPLE.used) - now(SAMPLE.requested))),
    held: bytesText(now(SAMPLE.held)),
    free: bytesText(Math.max(0, now(SAMPLE.touched) - now(SAMPLE.used) - now(SAMPLE.held))),
    fragmentation: fragmentation < 0 ? "unknown" : `${(100 * fragmentation).toFixed(1)}%`,
  };
  figures.requested += layout.report.liveBlocks === 1 ? " block" : " blocks";
  for (const [name, text] of Object.entries(figures)) {
    byId(`figure-${name}`).textContent = text;
  }
}
