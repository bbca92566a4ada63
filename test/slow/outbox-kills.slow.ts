import { it } from 'vitest';
import { survivesKills } from '../outbox/killing.ts';
import { standaloneHarness } from '../outbox/setting.ts';
import { stores } from '../support/stores.ts';

it.each([...stores, standaloneHarness()])(
  '$name: loses nothing over many kills',
  (harness) => survivesKills(harness, 10, 12),
  300_000,
);
