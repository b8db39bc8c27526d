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
async function beside(sql, format) {
  const own = idle.pop() ?? new Session(process.argv[2], { connectionArgs });
  const result = await own.queryAsync(sql, { format });
  idle.push(own);
  return result.text();
}

async function runAll(statements, sessions) {
  const texts = [];
  const work = async () => {
    while (texts.length < statements.length) {
      const at = texts.push('') - 1;
      texts[at] = await beside(statements[at], 'JSONCompact');
    }
  };
  await Promise.all(Array.from({ length: sessions }, work));
  return texts;
}

function run({ sql, overlaps, statements, sessions }) {
  if (statements !== undefined) return runAll(statements, sessions);
  return overlaps ? beside(sql, 'Null') : session.query(sql, 'JSONCompact');
}

const rowsOf = (text) => (text === '' ? [] : JSON.parse(text).data);

process.on('message', async ({ id, ...request }) => {
  const start = performance.now();
  try {
    const answer = await run(request);
    const millis = performance.now() - start;
    process.send({ id, millis, data: Array.isArray(answer) ? answer.map(rowsOf) : rowsOf(answer) });
  } catch (error) {
    process.send({ id, error: error.message });
  }
});
process.send({});
