export { type ScheduledSweepOptions, scheduledSweep } from './scheduled-sweep.ts';
