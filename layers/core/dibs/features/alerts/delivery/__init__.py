"""Gets each accepted alert to each channel that takes it.

There is one row for each channel and key (`state.py`), and one pure function that says what to do
next about it (`decision.py`). A row stores what is owed and when to look again, and each look
decides afresh. So messages may come late, twice or in any order, and a lost one only costs time.
"""
