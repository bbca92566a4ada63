// Preloaded into a process, this prints its peak resident memory in KiB as it exits.
// It samples, because on Linux a child's maxRSS starts from that of its parent.
let most = 0;

export function peak() {
  most = Math.max(most, process.memoryUsage.rss() / 1024);
  return Math.round(most);
}

setInterval(peak, 20).unref();
process.on('exit', () => console.error('peak', peak()));
