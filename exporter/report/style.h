#pragma once

#include <string_view>

namespace cupti_exporter::report {

// A class that sets --c is a colour: a state of the time split, a cause of idle time, or a tone.
inline constexpr std::string_view kStyle = R"css(
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --ink: #1a1f29; --dim: #5b6474;
  --rule: #e2e5eb; --well: #eef0f4; --good: #15803d; --warning: #b45309; --bad: #c62828;
  --idle: #d3d8e0; --accent: #3b6fe0 }
@media screen and (prefers-color-scheme: dark) {
  :root { --page: #0f1218; --card: #181c25; --ink: #e7eaf0; --dim: #9aa3b4; --rule: #2a303d;
    --well: #232936; --good: #4ade80; --warning: #fbbf24; --bad: #ff7b7b; --idle: #3d4556;
    --accent: #6f9bff }
}
.good { --c: var(--good) } .warning { --c: var(--warning) } .bad { --c: var(--bad) }
.plain { --c: var(--dim) } .accent { --c: var(--accent) } .idle { --c: var(--idle) }
.compute { --c: #2fa671 } .communication { --c: #4285e8 } .copy { --c: #a377e6 }
.startup { --c: #8296b8 } .compile { --c: #4cc3e6 } .input { --c: #f08a34 }
.checkpoint { --c: #9461d9 } .garbage_collection { --c: #e583c9 } .allocator { --c: #b07a54 }
.sync { --c: #17868a } .launch { --c: #a2c954 } .host { --c: #eec33d } .stopped { --c: #dc4446 }
.shared_gpu { --c: #4a55c7 } .unexplained { --c: var(--idle) }
.memory { --c: #a377e6 } .power { --c: #f08a34 }

* { box-sizing: border-box; margin: 0; print-color-adjust: exact }
body { max-width: 68rem; margin: auto; padding: 2rem 1.25rem; background: var(--page);
  color: var(--ink); font: 15px/1.5 Inter, system-ui, sans-serif; overflow-wrap: anywhere }
code { font: .92em ui-monospace, "SF Mono", Menlo, Consolas, monospace }
h1 { font-size: 1.9rem; line-height: 1.2; letter-spacing: -.02em }
h2 { margin: 2.25rem 0 .75rem; font-size: 1.15rem; letter-spacing: -.01em; break-after: avoid }
h3 { font-size: 1rem }
small, .dim, dt, th, summary, footer { color: var(--dim) }
small, footer, summary { font-size: .84rem }
small { display: block }
ul { padding: 0; list-style: none }
summary { margin-top: .75rem; cursor: pointer }
footer { margin-top: 2.25rem }
nav { margin-bottom: 2.5rem }
nav a { color: var(--c); font-weight: 600 }
main > article + article { margin-top: 3rem; padding-top: 3rem; border-top: 2px solid var(--rule) }
.card > small:last-child:not(:first-child) { margin-top: .75rem }
figure + h3 { margin-top: 1.25rem }
footer dl { display: flex; flex-wrap: wrap; gap: .5rem 2rem; margin-bottom: 1rem }
footer dd { color: var(--ink) }

header div { display: flex; flex-wrap: wrap; align-items: center; gap: .5rem .75rem }
header li:not(:last-child)::after { content: "·"; margin: 0 .6rem }
header ul { display: flex; flex-wrap: wrap; margin: .4rem 0 1.25rem; color: var(--dim) }
.pill { padding: .1rem .7rem; border: 1px solid; border-radius: 1rem; color: var(--c);
  font-size: .84rem; font-weight: 600; white-space: nowrap }
.card { min-width: 0; padding: 1rem 1.25rem; border: 1px solid var(--rule); border-radius: .6rem;
  background: var(--card) }
.grid { display: grid; grid-template-columns: repeat(2, minmax(0, 1fr)); gap: .75rem }
.grid > [aria-label="Step time"], .grid > :last-child:nth-child(odd):not([aria-label="Step time"] ~ *),
[aria-label="Step time"] ~ :last-child:nth-child(even) { grid-column: 1 / -1 }
.grid + small { margin-top: .6rem }
figure { break-inside: avoid }

.verdict { padding: 1.25rem 1.5rem; border-left: .35rem solid var(--c) }
.verdict > * + *, .verdict details > article { margin-top: 1rem; padding-top: 1rem;
  border-top: 1px solid var(--rule) }
.verdict > p:first-child { font-size: 1.2rem; font-weight: 600; line-height: 1.4 }
.verdict > article:first-child h3, .verdict.good > p:first-child { font-size: 1.4rem; line-height: 1.3 }
.verdict.good > p:first-child, .verdict h3 b { color: var(--c) }
.verdict h3 { font-weight: 400 }
.verdict code { padding: .1em .35em; border-radius: .3rem; background: var(--well); font-size: .85em }
.verdict dl { display: grid; grid-template-columns: max-content minmax(0, 1fr); gap: .25rem 1rem;
  margin-top: .5rem }
.verdict summary { margin: 0 }

.figures { display: flex; flex-wrap: wrap; gap: 1rem }
.figures > div { flex: 1 1 7rem }
.figures dt { font-size: .84rem }
.figures b { font-size: 1.7rem; line-height: 1.25; letter-spacing: -.02em; white-space: nowrap }
.figures + figure { margin-top: 1rem; padding-top: 1rem; border-top: 1px solid var(--rule) }
.bar { display: flex; overflow: hidden; min-width: 3.5rem; height: .55rem; border-radius: .2rem;
  background: var(--well) }
figure > .bar { height: 1.4rem; margin-top: .5rem; border-radius: .35rem }
.bar i, .legend i { background: var(--c) }
.legend { display: flex; flex-wrap: wrap; gap: .1rem 1.1rem; margin-top: .6rem; font-size: .84rem }
.legend i { display: inline-block; width: .7em; height: .7em; margin-right: .45em; border-radius: .2em }

.plot { display: block; overflow: visible; width: calc(100% - 4.2rem); height: 8.5rem;
  margin: 1.1rem .7rem 1.6rem 3.5rem }
.plot svg { overflow: visible }
.plot line { stroke: var(--rule) }
.plot text { fill: var(--dim); font-size: 11.5px; text-anchor: middle }
.plot .y { text-anchor: end; dominant-baseline: central }
.plot path { fill: var(--c) }
.plot .under { opacity: .13 }
.plot .line { fill: none; stroke: var(--c); stroke-width: 2; stroke-linejoin: round;
  vector-effect: non-scaling-stroke }
.plot rect { fill: transparent }
.plot rect:hover { fill: #8884 }
[aria-label="Step time"] .plot { height: 9.5rem; margin-top: 1.9rem }
.plot .upper line { stroke-dasharray: 2 3 }
.plot .failure { pointer-events: none }
.plot .failure rect { fill: var(--bad); opacity: .12 }
.plot .failure line { stroke: var(--bad); stroke-width: 2 }
.plot .failure text { fill: var(--bad); font-size: 14px; font-weight: 600; text-anchor: end;
  paint-order: stroke; stroke: var(--card); stroke-width: 3; stroke-opacity: .7 }

figure + figure .failure :is(rect, text) { display: none }

.rows { overflow-x: auto }
table { width: 100%; border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums }
th { font-size: .8rem; font-weight: 500 }
th, td { padding: .4rem 0 .4rem 1rem; text-align: right; white-space: nowrap }
td { border-top: 1px solid var(--rule) }
th:first-child, td:first-child { padding-left: 0; text-align: left }
.named td:first-child { width: 100%; white-space: normal }
.named :is(th, td) + * { padding-left: 1.5rem }
.gauge { display: flex; align-items: center; justify-content: space-between; width: 11.5rem }
.gauge .bar { width: 7.5rem }
.kernels .bar { background: none }
.kernels .bar i { border-radius: .2rem }
h3 + .rows, small + .rows { margin-top: .4rem }
.ranks :is(th, td):nth-child(-n+3) { text-align: left }
.ranks td:nth-child(2) { min-width: 14rem; white-space: normal }
.ranks td:nth-child(3) { width: 14% }
.ranks b { color: var(--c); font-weight: 600 }

@media (max-width: 46rem) {
  body { padding: 1.25rem .75rem }
  h1 { font-size: 1.5rem }
  .card, .verdict { padding: .9rem }
  .grid, .verdict dl { grid-template-columns: minmax(0, 1fr) }
  .figures > div { flex-basis: 40% }
  .gauge .bar, .plot .upper, .kernels tr > :nth-child(n+4) { display: none }
  .gauge { display: block; width: auto }
  .named :is(th, td) + * { padding-left: .6rem }
  .named th { white-space: normal; overflow-wrap: normal }
  .verdict dt { font-size: .84rem }
}
)css";

}  // namespace cupti_exporter::report
