import type { SqliteConnection } from './sqlite-connection.ts';
import { OWN_FILE } from './sqlite-file.ts';
import { writeInTurn } from './sqlite-pace.ts';

/** Under steady traffic free pages are soon used again, so a few are left. */
const SPARE_PAGES = 64;
const PAGES_AT_ONCE = 32;

/**
 * Gives a little free space back to the file system, if shelflife made the file, and says whether there is more.
 * Call it until it says no.
 */
export async function shrinkStep(connection: SqliteConnection): Promise<boolean> {
  const pragma = (name: string): number => Number(connection.value(`PRAGMA main.${name}`));
  const isRoomy = (): boolean => pragma('freelist_count') > Math.max(SPARE_PAGES, pragma('page_count') / 20);
  const mayShrink = (): boolean => pragma('application_id') === OWN_FILE && pragma('auto_vacuum') === 2;
  if (!(await connection.read(() => mayShrink() && isRoomy()))) return false;

  const more = await writeInTurn(connection, (hasTime) => {
    do connection.db.exec(`PRAGMA main.incremental_vacuum(${PAGES_AT_ONCE})`);
    while (isRoomy() && hasTime());
    return isRoomy();
  });
  // The file itself is cut short only by a checkpoint.
  if (!more) await connection.execAside('PRAGMA main.wal_checkpoint(TRUNCATE)');
  return more;
}
