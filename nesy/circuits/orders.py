"""Orders of variables for a diagram, from the graph of gates. No one heuristic suits every formula."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import networkx as nx

from nesy.circuits.ground import TRUE, Ground

MOST_GATES = 100_000  # in a larger graph, finding orders would take longer than trying them


def _graph(ground: Ground, gates: Sequence[int]) -> nx.Graph:
    """Its nodes are the gates, but the literals of the variable v are all the one node ~v."""
    graph = nx.Graph()
    nodes: dict[int, int] = {}
    cone = [gate for gate in gates if gate > TRUE]
    for gate in cone:
        kind, operands, data = ground.gates[gate]
        nodes[gate] = ~data[0] if kind == "is" else nodes[operands[0]] if kind == "not" else gate
    graph.add_nodes_from(nodes.values())
    pairs = ((nodes[gate], nodes[below]) for gate in cone for below in ground.below(gate) if below > TRUE)
    graph.add_edges_from(pair for pair in pairs if pair[0] != pair[1])
    return graph


class Candidates:
    """Distinct orders for gates that hang together. Each is worked out when it is first reached."""

    def __init__(self, ground: Ground, roots: Sequence[int]) -> None:
        self._found: list[list[int]] = []
        self._more = _arrangements(ground, roots)

    def __iter__(self) -> Iterator[list[int]]:
        yield from self._found
        for nodes in self._more:
            if (order := [~node for node in nodes if node < 0]) not in self._found:
                self._found.append(order)
                yield order


def _arrangements(ground: Ground, roots: Sequence[int]) -> Iterator[Sequence[int]]:
    cone = ground.cone(roots)
    variables = [~variable for variable in ground.variables(cone)]
    if len(cone) > MOST_GATES:
        yield variables
        return
    graph = _graph(ground, cone)
    sweep = list(nx.utils.cuthill_mckee_ordering(graph))
    yield _narrow(graph, sweep)
    yield sweep
    yield variables  # as the formula meets them, which is best if it meets each once
    busiest = sorted(variables, key=lambda node: -graph.degree[node])
    yield busiest
    yield _closing(graph, busiest)
    yield sweep[::-1]


def _narrow(graph: nx.Graph, sweep: Sequence[int]) -> list[int]:
    """Each next node is the neighbour that brings the fewest new ones. `sweep` breaks ties."""
    place = {node: at for at, node in enumerate(sweep)}
    unseen = dict(graph.degree)
    seen: set[int] = set()
    order: dict[int, None] = {}
    heap: list[tuple[int, int, int]] = []

    def see(node: int) -> None:
        seen.add(node)
        for other in graph[node]:
            unseen[other] -= 1
        for other in (node, *graph[node]):
            if other in seen and other not in order:
                heapq.heappush(heap, (unseen[other], place[other], other))

    see(sweep[0])
    while heap:
        if (node := heapq.heappop(heap)[-1]) not in order:
            order[node] = None
            for other in graph[node]:
                if other not in seen:
                    see(other)
    return list(order)


def _closing(graph: nx.Graph, variables: Sequence[int]) -> list[int]:
    """Each next variable is the one that does most to complete the gates that earlier ones have begun."""
    members = {gate: [node for node in graph[gate] if node < 0] for gate in graph if gate >= 0}
    left = Counter({gate: len(nodes) for gate, nodes in members.items()})
    pull: dict[int, float] = defaultdict(float)
    heap = [(0.0, at, node) for at, node in enumerate(variables)]
    place, order = {node: at for _, at, node in heap}, {}
    while heap:
        if (node := heapq.heappop(heap)[-1]) not in order:
            order[node] = True
            for gate in graph[node]:
                left[gate] -= 1
                for other in members[gate] if left[gate] < 32 else ():
                    if other not in order:
                        pull[other] += 1 / left[gate]
                        heapq.heappush(heap, (-pull[other], place[other], other))
    return list(order)
