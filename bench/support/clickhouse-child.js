// ClickHouse in a process of its own. It times each statement itself, so it pays for neither HTTP nor IPC.
import { Session } from 'chdb';

const connectionArgs = [
  ...[
    '--session_timezone=UTC',
    '--output_format_json_quote_64bit_integers=1',
    '--max_memory_usage=6000000000',
  ],
  ...['--max_partitions_per_insert_block=0', '--async_insert=0', '--use_query_condition_cache=0'],
];
const session = new Session(process.argv[2], { connectionArgs });

process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
const idle = [];

/** A session of its own lets it overlap with others. */
async function beside(sql) {
  const own = idle.pop() ?? new Session(process.argv[2], { connectionArgs });
  await own.queryAsync(sql, { format: 'Null' });
  idle.push(own);
  return '';
}

process.on('message', async ({ id, sql, overlaps }) => {
  const start = performance.now();
  try {
    const text = overlaps ? await beside(sql) : session.query(sql, 'JSONCompact');
    process.send({ id, millis: performance.now() - start, data: text === '' ? [] : JSON.parse(text).data });
  } catch (error) {
    process.send({ id, error: error.message });
  }
});
process.send({});
