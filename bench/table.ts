/** Prints the head of a Markdown table, and answers a function that prints a row. */
export function table(title: string, ...columns: string[]): (...cells: (string | number)[]) => void {
  const print = (cells: string[]) => console.log(`| ${cells.join(' | ')} |`);
  console.log(`\n${title}\n`);
  print(columns);
  print(columns.map(() => '---'));
  return (...cells) => print(cells.map((cell) => (typeof cell === 'string' ? cell : figure(cell))));
}

function figure(value: number): string {
  if (!Number.isFinite(value)) return 'none';
  return value.toLocaleString('en-US', { maximumFractionDigits: Math.abs(value) < 10 ? 2 : 0 });
}
