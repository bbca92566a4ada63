// Loaded into a worker: each SIGUSR2 sets its wall clock to the next of the offsets in CLOCK_OFFSETS.
const offsets = JSON.parse(process.env.CLOCK_OFFSETS);
const realNow = Date.now;
let offset = 0;

Date.now = () => realNow() + offset;
globalThis.Date = new Proxy(Date, {
  construct: (RealDate, args, target) => Reflect.construct(RealDate, args.length > 0 ? args : [Date.now()], target),
});

process.on('SIGUSR2', () => {
  offset = offsets.shift();
  console.log(JSON.stringify({ event: 'jumped', offset }));
});
