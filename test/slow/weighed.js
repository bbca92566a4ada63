// Loaded into a worker that runs with --expose-gc: on SIGUSR2 it logs the memory that it cannot free.
process.on('SIGUSR2', () => {
  globalThis.gc();
  const { heapUsed, external, rss } = process.memoryUsage();
  console.log(JSON.stringify({ event: 'weighed', heap: (heapUsed + external) / 2 ** 20, rss: rss / 2 ** 20 }));
});
