import { formatDuration } from '../policy/duration.ts';
import type { EventMap, Events } from './events.ts';

type Said = { message: string; hint?: string | undefined };

/** Never silent: trouble in the background becomes a process warning, unless the application listens for it itself. */
export function warnUnlessHeard(events: Events): void {
  const last = new Map<string, string>();
  const watch = <K extends keyof EventMap>(name: K, read: (event: EventMap[K]) => Said | undefined): void =>
    events.otherwise(name, (event) => {
      const policy = 'policy' in event ? event.policy : undefined;
      const said = read(event);
      const text = said ? [policy && `${policy}:`, said.message, said.hint].filter(Boolean).join(' ') : '';
      if (text && text !== last.get(`${name} ${policy}`)) process.emitWarning(text, 'ShelflifeWarning');
      last.set(`${name} ${policy}`, text);
    });

  watch('state', ({ state, hold, error }) => hold ?? (state === 'active' ? error : undefined));
  watch('failure', ({ error, retrying }) => (retrying ? undefined : error));
  watch('stuck', ({ stuck }) => stuck.find(({ attention }) => attention));
  watch('behind', ({ behind, lateness, hint }) =>
    behind ? { message: `Deleting is ${formatDuration(lateness, 2)} behind.`, hint } : undefined,
  );
}
