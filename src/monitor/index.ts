export type { Access } from './dashboard/access.ts';
export { type Dashboard, dashboard } from './dashboard/dashboard.ts';
export { type Listener, type ListenOptions, listen } from './listen.ts';
export { createLogger, type EventLogger, logEvents } from './log.ts';
export { addMetrics, type MetricsOptions } from './metrics.ts';
