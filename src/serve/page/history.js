// A ring's last minute, which the page gathers while it is open.

const MINUTE = 60e3;
const GAP_AFTER = 3000; // between two samples, as when the tab was hidden

const identity = (member) => `${member.id} ${member.pid} ${member.kind}`;
// A latest reader passes frames over on purpose, and none waits for it.
const queues = (member) => !["producer", "latest"].includes(member.kind) && !member.observer;

// The longest of a histogram's times that an earlier one lacks, to the end of its bucket.
function longestSince(earlier, histogram) {
  if (!earlier || !histogram) return 0;
  const counts = new Map(earlier.buckets);
  const grown = histogram.buckets.findLast(([end, number]) => number > (counts.get(end) ?? 0));
  return grown ? Math.min(grown[0] ?? Infinity, histogram.max_ns) : 0;
}

// Each is null where it is unknown. before is the ring at the last look, or null.
function measure(ring, before, captureDelay) {
  const earlier = new Map(before?.members.map((member) => [identity(member), member]));
  const missed = new Map(); // by whose count it is, since a group's members share one
  const delays = [];

  for (const member of ring.members.filter(queues)) {
    const then = earlier.get(identity(member)) ?? member;
    delays.push(Math.max(member.delay_ns, longestSince(then.activity?.delays, member.activity?.delays)));
    const owner = { worker: `group ${member.group}`, stage: `stage ${member.stage}` }[member.kind] ?? member.id;
    missed.set(owner, Math.max(missed.get(owner) ?? 0, member.skipped + member.lost - then.skipped - then.lost));
  }
  return {
    rate: ring.rate,
    latency: delays.length || captureDelay !== null ? (captureDelay ?? 0) + Math.max(0, ...delays) / 1e6 : null,
    drops: Math.max(0, ring.dropped - (before ?? ring).dropped) + Math.max(0, ...missed.values()),
  };
}

class Minute {
  samples = []; // the oldest first
  #before = null;

  add(ring, captureDelay) {
    const at = performance.now();
    const before = at - this.samples.at(-1)?.at < GAP_AFTER ? this.#before : null;

    this.samples = this.samples.filter((sample) => at - sample.at <= MINUTE);
    this.#before = ring.error ? null : ring;
    if (!ring.error) this.samples.push({ at, ...measure(ring, before, captureDelay) });
  }

  values(key) {
    return this.samples.map((sample) => sample[key]).filter((value) => value !== null);
  }

  // Draws in a chart of 60 by 10, whose top is the largest value, or least if that is more.
  draw(chart, key, least) {
    const now = performance.now(), top = Math.max(least, ...this.values(key));
    const runs = [];

    this.samples.forEach(({ at, [key]: value }, index) => {
      if (value === null) return;
      const before = this.samples[index - 1];
      if (!before || before[key] === null || at - before.at > GAP_AFTER) runs.push([]);
      runs.at(-1).push([60 - 60 * (now - at) / MINUTE, 10 - 10 * Math.max(0, value) / top].map((n) => n.toFixed(2)));
    });
    $(".line", chart).setAttribute("d", runs.map((run) => `M${run.join("L")}h0`).join(""));
    $(".area", chart).setAttribute("d", runs.map((run) => `M${run[0][0]},10L${run.join("L")}V10`).join(""));
  }
}
