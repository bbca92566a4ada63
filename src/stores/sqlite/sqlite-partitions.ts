import type { PartitionStore } from '../../partitions/partition-store.ts';
import type { SqliteConnection } from './sqlite-connection.ts';
import { writeInTurn } from './sqlite-pace.ts';
import { partitionTables } from './sqlite-partitions-tables.ts';
import { describeTable, hasTable, tableNames } from './sqlite-schema.ts';
import { shrinkStep } from './sqlite-shrink.ts';
import { quote } from './sqlite-sql.ts';
import { countRows } from './sqlite-target.ts';

/** A drop visits each page of the table, so a larger one is left to another thread. */
const FEW_ROWS = 1000;

export function sqlitePartitions(connection: SqliteConnection): PartitionStore {
  async function count(partition: string, cap: number): Promise<number> {
    const exists = (): boolean => hasTable(connection, partition);
    const table = await connection.read(() => exists() && describeTable(connection, partition));
    if (!table) return 0;
    return countRows(connection, table, cap).catch(async (error: unknown) => {
      if (await connection.read(exists)) throw error;
      return 0;
    });
  }

  return {
    nested: false,
    count,
    tables: partitionTables(connection),
    list: () => connection.read(() => tableNames(connection)),
    shrink: () => shrinkStep(connection),

    async drop(partition) {
      const drop = `DROP TABLE IF EXISTS main.${quote(partition)}`;
      const few = await count(partition, FEW_ROWS);
      if (few < FEW_ROWS) return writeInTurn(connection, () => connection.db.exec(drop)).then(() => few);
      // These two change what a drop does, so the other thread must have them as this connection does.
      const setting = (name: string): string => `PRAGMA ${name} = ${connection.value(`PRAGMA ${name}`)};`;
      const settings = await connection.read(() => setting('foreign_keys') + setting('secure_delete'));
      // If the count fails, another process has dropped the table, or the drop will say what is wrong.
      const rows = await connection.execAside(settings, `SELECT count(*) FROM main.${quote(partition)}`).catch(() => 0);
      await connection.execAside(settings + drop);
      return Number(rows);
    },
  };
}
