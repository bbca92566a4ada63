import type { Core } from '../engine/core.ts';
import type { AlertsConfig } from '../policy/schema.ts';
/** Sends alerts for the core's events. The returned function stops that, and waits for those on their way. */
export function sendAlerts(_core: Core, _config: AlertsConfig): () => Promise<void> {
  throw new Error('PLACEHOLDER');
}
