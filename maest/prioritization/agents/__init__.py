"""The module agents and test-case agents of the learning-agents paper.

Each agent is a row of its kind's arrays, so that 50,000 of them think in one step.
"""
