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
/** A setting costs nothing on a session, unlike in a SETTINGS clause. */
const connect = (onOneThread) =>
  new Session(process.argv[2], {
    connectionArgs: [...connectionArgs, ...(onOneThread ? ['--max_threads=1'] : [])],
  });
const session = connect(false);
let sessionOnOneThread;

process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
const idle = { all: [], one: [] };

/** A session of its own lets it overlap with others. */
async function beside(sql, format, onOneThread) {
  const alike = onOneThread ? idle.one : idle.all;
  const own = alike.pop() ?? connect(onOneThread);
  const result = await own.queryAsync(sql, { format });
  alike.push(own);
  return result.text();
}

async function runAll(statements, sessions, onOneThread) {
  const texts = [];
  const work = async () => {
    while (texts.length < statements.length) {
      const at = texts.push('') - 1;
      texts[at] = await beside(statements[at], 'JSONCompact', onOneThread);
    }
  };
  await Promise.all(Array.from({ length: sessions }, work));
  return texts;
}

function run({ sql, overlaps, statements, sessions, onOneThread }) {
  if (statements !== undefined) return runAll(statements, sessions, onOneThread);
  if (onOneThread) {
    sessionOnOneThread ??= connect(true);
    return sessionOnOneThread.query(sql, 'JSONCompact');
  }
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
