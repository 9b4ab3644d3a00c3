"""Each function's handler. Its `functions/NAME/app.py` only imports it from here.

CloudFormation updates a function in two steps: its layer and its environment, and then its code.
With all the code in the layer, the first step is the whole update, and no request sees half of it.
So these modules' names never change.
"""
