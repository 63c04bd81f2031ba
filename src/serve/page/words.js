// What the page says of a ring. Times are in milliseconds.

const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

function duration(ms) {
  if (ms < 0) return `−${duration(-ms)}`;
  if (ms < 1) return "<1 ms";
  if (ms < 1e3) return `${Math.round(ms)} ms`;
  if (ms < 9950) return `${(ms / 1e3).toFixed(1).replace(".0", "")} s`;
  if (ms < 120e3) return `${Math.round(ms / 1e3)} s`;
  return ms < 7200e3 ? `${Math.round(ms / 60e3)} min` : `${Math.round(ms / 3600e3)} h`;
}

function fineDuration(ns) {
  if (ns < 999.5e3) return ns < 1e3 ? "<1\u00a0µs" : `${Math.round(ns / 1e3)}\u00a0µs`;
  return (ns < 9.95e6 ? `${(ns / 1e6).toFixed(1)} ms` : duration(ns / 1e6)).replace(" ", "\u00a0");
}

const fps = (rate) => rate.toFixed(rate < 100 ? 1 : 0);

function bytes(number) {
  const step = Math.min(4, Math.floor(Math.log2(number || 1) / 10));
  return step ? `${(number / 1024 ** step).toFixed(1)} ${" KMGT"[step]}iB` : count(number, "byte");
}

function content(frame) {
  if (frame.content === "image") return `${frame.width}×${frame.height} ${frame.format}`;
  return frame.content === "tensor" ? `${frame.dtype} [${frame.shape.join(", ")}]` : bytes(frame.bytes);
}

function role(member) {
  if (member.kind === "producer") return "producer";
  if (member.kind === "worker") return `worker of ${member.group}`;
  return member.kind === "stage" ? `stage ${member.stage}` : `${member.kind} reader`;
}

function who(member) {
  if (member.absent) return `durable group ${member.group}, which has no member`;
  return `${member.label} (${role(member)}, pid ${member.pid}${member.stopped ? ", stopped" : ""})`;
}

function trouble(ring) {
  if (ring.error) return capital(ring.error);
  if (ring.held_up) {
    const blockers = ring.members.filter((member) => ring.held_up_by.includes(member.id)).map(who);
    if (ring.absent_stage !== null) blockers.unshift(`stage ${ring.absent_stage}, which has no member`);
    return `Held up by ${blockers.join(" and ") || "GPU work that has not finished"}`;
  }
  const source = ring.sources.find((source) => source.state !== "running");
  if (source?.state === "retrying") return "The camera is off, silent or refusing";
  const stopped = ring.members.find((member) => member.stopped && member.kind === "producer");
  return stopped ? `Waiting for ${who(stopped)}` : "";
}

function times(histogram) {
  const [usual, most, longest] = [histogram.p50_ns, histogram.p99_ns, histogram.max_ns].map(fineDuration);
  return `median ${usual}, p99 ${most}, longest ${longest}`;
}

// A member's own figures, since it joined.
function activity({ kind, activity: own }) {
  if (!own) return [];
  return [
    ["worker", "stage"].includes(kind) && ["Its own", count(own.frames, "frame")],
    own.waits.count && ["Wait", times(own.waits)],
    own.holds.count && ["Hold", times(own.holds)],
  ];
}

// Each section is a heading, a tone and its facts.
function details(ring, captureDelay) {
  if (ring.error) return [];
  const newest = ring.newest;
  const sections = [["Ring", "", [
    ["Memory", ring.gpu_name ?? "Host"],
    ["Slots", `${ring.slot_count} of ${bytes(ring.slot_size)}`],
    ["Growth", ring.grows ? `up to slots of ${bytes(ring.max_slot_size)}` : "none"],
    ["Frames", `${ring.published.toLocaleString("en")} published, ${ring.dropped} dropped`],
    newest && ["Newest frame", `${content(newest)}, ${duration(newest.age_ns / 1e6)} ago`],
    ...(newest?.parts ?? []).map((part) => ["Part", `${part.name || "(frame)"}: ${content(part)}`]),
    captureDelay !== null && ["From capture", `${duration(captureDelay)} until published`],
  ]]];
  // A preview's reader comes and goes with each picture.
  for (const member of ring.members.filter((member) => !member.observer)) {
    const source = ring.sources.find((source) => source.producer === member.id);
    const reads = member.kind !== "producer";
    const flags = ["stopped", "leaving", "durable"].filter((flag) => member[flag]);
    const heading = member.absent ? capital(role(member)) : `${member.label}, ${role(member)}`;
    sections.push([heading, ring.held_up_by.includes(member.id) ? "bad" : "", [
      ["Process", member.absent ? "None" : [member.process, `pid ${member.pid}`, ...flags].join(", ")],
      source && ["Camera", `${capital(source.state)}, ${count(source.reconnections, "reconnection")}`],
      source && source.decoder !== "none" && ["Decoder", source.decoder.toUpperCase() +
        ({ cuda: ", through CUDA", vulkan: ", through Vulkan" }[source.decoder_api] ?? "")],
      reads && ["Behind by", count(member.lag, "frame")
        + (member.delay_ns ? `, ${duration(member.delay_ns / 1e6)}` : "")],
      reads && [["worker", "stage"].includes(member.kind) ? "Together" : "Frames", `${member.received.toLocaleString("en")} received, `
        + `${member.skipped.toLocaleString("en")} skipped, ${member.lost} lost`],
      ...activity(member),
      ["Slots held", `${member.holds} of ${member.max_holds}`
        + (member.holds && member.activity?.holding_ns ? `, for ${fineDuration(member.activity.holding_ns)}` : "")],
    ]]);
  }
  return sections;
}
