import { unwatchFile, watchFile } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { type ConfigFile, readConfig } from '../config/load-config.ts';
import type { EventLogger } from '../monitor/log.ts';
import { ShelflifeError, toShelflifeError } from '../policy/error.ts';
import type { Shelf } from '../shelf.ts';
import { requirePolicies } from './session.ts';

const POLL = 250;
/** A file that is half written can be a valid config that lacks its `where`, so it must first lie still. */
const STILL = 750;

/** Puts the config's policies in force again when the file changes, or on SIGHUP. Gives the function that stops it. */
export function reloadOnEdit(shelf: Shelf, first: ConfigFile, logger: EventLogger): () => void {
  const inTurn = pLimit(1);
  let timer: NodeJS.Timeout | undefined;

  async function reload(): Promise<void> {
    let config: ConfigFile | undefined;
    try {
      config = readConfig(first.file);
      const { store, alerts, policies } = config.options;
      if (store !== first.options.store) {
        throw new ShelflifeError('CONFIG', 'A running worker cannot change its `store`.', { hint: 'Restart it.' });
      }
      requirePolicies({ policies: Object.keys(policies) });
      await shelf.update(policies, { replace: true });
      logger.info({ event: 'reloaded' }, `Reloaded ${first.file}.`);
      if (!isDeepStrictEqual(alerts, first.options.alerts)) {
        logger.warn({ event: 'restart-needed' }, 'The change to `alerts` takes effect when the worker is restarted.');
      }
    } catch (error) {
      const { message, hint } = toShelflifeError(config ? config.locate(error) : error);
      logger.error({ event: 'reload-failed', hint }, `Keeping the old config. ${message}`);
    }
  }

  const changed = (): void => {
    clearTimeout(timer);
    timer = setTimeout(() => void inTurn(reload), STILL);
  };
  // Polling follows a file that is replaced, as editors and Kubernetes do, where a watcher loses it.
  watchFile(first.file, { interval: POLL }, changed);
  process.on('SIGHUP', changed);
  return () => {
    clearTimeout(timer);
    unwatchFile(first.file, changed);
    process.off('SIGHUP', changed);
  };
}
