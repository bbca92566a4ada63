import { once } from 'node:events';
import type { Command } from 'commander';
import { counted } from '../../engine/wording.ts';
import { createLogger, logEvents } from '../../monitor/log.ts';
import { printJson } from '../output.ts';
import { reloadOnEdit } from '../reload.ts';
import { interruption, requirePolicies, withShelf } from '../session.ts';

interface Options {
  yes?: boolean;
  listen?: string;
}

export function define(command: Command): void {
  command
    .option('-y, --yes', 'approve policies that are held at the start')
    .option('--listen <host:port>', 'serve the dashboard, /metrics and /healthz')
    .action(() =>
      withShelf<Options>(command, async ({ shelf, config, options: { yes, listen: address, json } }) => {
        requirePolicies(shelf);
        const interrupted = once(interruption(), 'abort');
        const logger = createLogger({ json });
        const removed = new Map(shelf.policies.map(({ name }) => [name, 0]));
        shelf.on('removed', ({ policy, count }) => removed.set(policy, (removed.get(policy) ?? 0) + count));
        const stopLogging = logEvents(shelf, logger);
        const server =
          address === undefined
            ? undefined
            : await (await import('../../monitor/listen.ts')).listen(shelf, { address });
        const stopReloading = config && reloadOnEdit(shelf, config, logger);
        try {
          if (server) logger.info({ event: 'listening', url: server.url }, `The dashboard is at ${server.url}`);
          const started = shelf.start({ approve: yes }).then(async () => {
            // The library waits for a database that is not there yet, but here that is a mistyped address.
            await shelf.now();
            const policies = counted(shelf.policies.length, 'policy', 'policies');
            logger.info({ event: 'started', store: shelf.store.label }, `Running ${policies} on ${shelf.store.label}.`);
          });
          await Promise.race([started, interrupted]);
          await interrupted;
        } finally {
          stopReloading?.();
          await Promise.all([server?.close(), shelf.close()]);
          stopLogging();
        }
        logger.info({ event: 'stopped' }, 'Stopped.');
        if (json) printJson({ policies: [...removed].map(([policy, count]) => ({ policy, removed: count })) });
        return true;
      }),
    );
}
