// Markdown, which reads well enough in a terminal too.
import { cpus, totalmem } from 'node:os';

export function hardware() {
  const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
  return `${cpus().length} cores of ${cpus()[0].model}, ${memory}, ${process.platform}, Node ${process.version}`;
}

function cell(value) {
  if (typeof value !== 'number') return value ?? '';
  return value.toLocaleString('en-US', value < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
}

function table(rows) {
  const [head, ...body] = rows.map((row) => row.map(cell));
  const widths = head.map((_, column) => Math.max(3, ...[head, ...body].map((row) => row[column].length)));
  const line = (row) => `| ${row.map((text, column) => text.padEnd(widths[column])).join(' | ')} |`;
  return [head, widths.map((width) => '-'.repeat(width)), ...body].map(line).join('\n');
}

export function markdown({ command, machine, results }) {
  const targets = results.flatMap(({ row, checks = [] }) =>
    checks.map(({ what, value, unit, target, met }) => [
      row,
      what,
      cell(value) + unit,
      target,
      met ? 'met' : '**missed**',
    ]),
  );
  const runs = results.flatMap(({ runs = {} }) =>
    Object.entries(runs).map(([name, run]) => [name, run.seconds, run.cpu, run.megabytes, run.requests]),
  );
  const tables = [
    [['Row', 'Figure', 'Measured', 'Target', 'Result'], ...targets],
    [['Run', 'Seconds', 'CPU seconds', 'Peak MB', 'Cloud requests'], ...runs],
    ...results.flatMap(({ tables = [] }) => tables),
  ];
  return [`\`${command}\` on ${machine}.`, ...tables.filter((rows) => rows.length > 1).map(table)].join('\n\n');
}
